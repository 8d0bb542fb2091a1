//! What the metadata says of a model's outputs, for each task.

use crate::{Description, End, Labels, Task};
use tfmill_ir::{Ir, Op, Result, Value, View, bail, ensure};
use tfmill_tfl::{ConstBytes, Custom, Dequantize, Quantize};
use tfmill_tflite_files::flex::{Flex, Reader};
use tfmill_tflite_files::metadata::{self, Content, TensorMetadata};

/// A detector's outputs under the names that apps look for, in the order of LiteRT's own op.
const DETECTOR_OUTPUTS: [&str; 4] = ["location", "category", "score", "number of detections"];
const LOCATION: usize = 0;
const CATEGORY: usize = 1;
const SCORE: usize = 2;
const COUNT: usize = 3;
/// What tells classes from scores, which have the same shape.
const CATEGORY_WORDS: [&str; 3] = ["class", "categor", "label"];
const SCORE_WORDS: [&str; 3] = ["score", "conf", "prob"];

/// Also gives the names of those that form a group.
pub fn describe(
    ir: &Ir,
    outputs: &[End],
    Description { task, labels, .. }: &Description,
    warnings: &mut Vec<String>,
) -> Result<(Vec<TensorMetadata>, Vec<String>)> {
    let described = match task {
        Task::Classifier => classifier(ir, outputs, labels.as_ref())?,
        Task::Segmenter => segmenter(ir, outputs, labels.as_ref())?,
        Task::Embedder if labels.is_some() => bail!("--labels: an embedder has no classes"),
        Task::Embedder => classifier(ir, outputs, None)?,
        Task::Detector => {
            let group = DETECTOR_OUTPUTS[..COUNT].iter().map(|it| it.to_string()).collect();
            return Ok((detector(ir, outputs, labels.as_ref(), warnings)?, group));
        }
    };
    Ok((described, Vec::new()))
}

/// Of several heads, the labels go to those that have as many classes.
fn classifier(ir: &Ir, outputs: &[End], labels: Option<&Labels>) -> Result<Vec<TensorMetadata>> {
    let (mut described, mut counts) = (Vec::new(), Vec::new());
    for End { name, value } in outputs {
        let (&[-1 | 1, count @ (1..)] | &[-1 | 1, 1, 1, count @ (1..)]) =
            ir.shape(*value).unwrap_or_default()
        else {
            bail!(
                "the output '{name}' is a {}, and this task needs the shape [1, N]; see --task and --outputs",
                ir.ty(*value)
            );
        };
        let own = labels.filter(|it| it.names.len() as i64 == count);
        described.push(TensorMetadata {
            name: name.clone(),
            labels: packed(own, false),
            ..Default::default()
        });
        counts.push(format!("the output '{name}' has {count}"));
    }
    match labels {
        Some(labels) if described.iter().all(|it| it.labels.is_none()) => {
            Err(misfit(labels, &counts.join(" and ")).into())
        }
        _ => Ok(described),
    }
}

fn segmenter(ir: &Ir, outputs: &[End], labels: Option<&Labels>) -> Result<Vec<TensorMetadata>> {
    let [End { name, value }] = outputs else {
        bail!("--task segmenter needs one output, not {}: choose with --outputs", outputs.len());
    };
    let &[_, _, _, count @ (1..)] = ir.shape(*value).unwrap_or_default() else {
        bail!(
            "the output '{name}' is a {}, and a segmenter gives [1, height, width, classes]",
            ir.ty(*value)
        );
    };
    if let Some(labels) = labels.filter(|it| it.names.len() as i64 != count) {
        return Err(misfit(labels, &format!("the output '{name}' has {count}")).into());
    }
    Ok(vec![TensorMetadata {
        name: name.clone(),
        content: Content::Grey,
        item_axes: Some([1, 2]),
        labels: packed(labels, false),
        ..Default::default()
    }])
}

fn detector(
    ir: &Ir,
    outputs: &[End],
    labels: Option<&Labels>,
    warnings: &mut Vec<String>,
) -> Result<Vec<TensorMetadata>> {
    let roles: Vec<_> = outputs.iter().filter_map(|output| role(ir, output)).collect();
    ensure!(
        outputs.len() == 4 && (0..4).all(|role| roles.contains(&role)),
        "--task detector needs four outputs: boxes [1, N, 4], classes [1, N], scores [1, N] and their \
         number [1]. Unless TFLite_Detection_PostProcess gives them, the names must tell classes from scores"
    );
    let classes = outputs.iter().find_map(|it| class_count(ir, postprocessor(ir, it.value)?.0));
    match (labels, classes) {
        (Some(labels), Some(count)) if labels.names.len() as i64 != count => {
            return Err(misfit(
                labels,
                &format!("the detector has {count}, without the background"),
            )
            .into());
        }
        (Some(labels), None) => warnings.push(format!(
            "the model does not say how many classes it has, so {} was not checked against it",
            labels.origin
        )),
        _ => {}
    }
    let describe = |role: usize| TensorMetadata {
        name: DETECTOR_OUTPUTS[role].into(),
        content: if role == LOCATION { Content::Boxes } else { Content::Features },
        item_axes: (role != COUNT).then_some([2, 2]),
        labels: packed(labels.filter(|_| role == CATEGORY), true),
        ..Default::default()
    };
    Ok(roles.into_iter().map(describe).collect())
}

/// An output's place in [`DETECTOR_OUTPUTS`].
fn role(ir: &Ir, End { name, value }: &End) -> Option<usize> {
    if let Some((_, index)) = postprocessor(ir, *value) {
        return Some(index);
    }
    let has = |words: [&str; 3]| words.iter().any(|word| name.to_lowercase().contains(word));
    match ir.shape(*value)? {
        [_, _, 4] => Some(LOCATION),
        // "class_scores" are scores.
        [_, _] if has(SCORE_WORDS) => Some(SCORE),
        [_, _] if has(CATEGORY_WORDS) => Some(CATEGORY),
        [_] => Some(COUNT),
        _ => None,
    }
}

/// LiteRT's op for detectors, if it gives `value`, and which of its results that is.
fn postprocessor(ir: &Ir, mut value: Value) -> Option<(Op, usize)> {
    loop {
        let op = ir.defining_op(value)?;
        if ![Quantize::NAME, Dequantize::NAME].contains(&ir.name(op)) {
            let is_detector = ir.is(op, Custom::NAME)
                && ir.str_attr(op, "custom_code") == Some(tfmill_tfl_escape::DETECTOR);
            return Some((
                op,
                ir.results(op).iter().position(|&it| it == value).filter(|_| is_detector)?,
            ));
        }
        value = ir.operand(op, 0)?;
    }
}

fn class_count(ir: &Ir, postprocessor: Op) -> Option<i64> {
    let ConstBytes(options) = ir.get(postprocessor, "custom_option")?;
    match Reader::root(&options)?.entry("num_classes")?.decode()? {
        Flex::Int(count) => Some(count),
        _ => None,
    }
}

fn packed(labels: Option<&Labels>, by_value: bool) -> Option<metadata::Labels> {
    labels.map(|it| metadata::Labels { file: it.packed_as.clone(), by_value })
}

fn misfit(labels: &Labels, classes: &str) -> String {
    format!("{} has {} labels, one on each line, but {classes}", labels.origin, labels.names.len())
}
