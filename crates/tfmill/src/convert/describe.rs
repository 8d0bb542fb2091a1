//! The stages that make a file fit for MediaPipe Tasks and ML Kit.

use super::packed::PackedFiles;
use super::plan::Plan;
use super::stage::Conversion;
use super::{ConvertOptions, Port, Signature, Task};
use crate::Error;
use tfmill_ir::{Ir, Value};
use tfmill_metadata::{DESCRIBE, Description, End, Labels, TAKE_PIXELS};
use tfmill_rewrite::Pipeline;

/// Reads the labels, before any work is done.
pub(super) fn description(options: &ConvertOptions) -> Result<Option<Description>, Error> {
    let task = match options.task {
        None if options.labels.is_none() => return Ok(None),
        None | Some(Task::Classifier) => tfmill_metadata::Task::Classifier,
        Some(Task::Detector) => tfmill_metadata::Task::Detector,
        Some(Task::Segmenter) => tfmill_metadata::Task::Segmenter,
        Some(Task::Embedder) => tfmill_metadata::Task::Embedder,
    };
    let labels = options.labels.as_deref().map(Labels::read).transpose().map_err(Error::new)?;
    Ok(Some(Description { task, labels, normalization: options.normalize.clone() }))
}

pub(super) fn take_pixels(plan: &Plan) -> Pipeline {
    let normalization = plan.description.as_ref().and_then(|it| it.normalization.clone());
    Pipeline::default().then_with(&TAKE_PIXELS, |it| it.normalization = normalization)
}

pub(super) fn describe(conversion: &mut Conversion) -> Result<(), Error> {
    conversion.run(passes(&conversion.module.ir, conversion.plan)?)
}

/// Empty unless the plan has a description.
pub(super) fn passes(ir: &Ir, plan: &Plan) -> Result<Pipeline, Error> {
    let Some(mut description) = plan.description.clone() else { return Ok(Pipeline::default()) };
    let signatures = Signature::with_functions(ir);
    let [(signature, function)] = &signatures[..] else {
        let keys: Vec<_> = signatures.iter().map(|it| it.0.key.as_str()).collect();
        return Err(Error::new(format!(
            "metadata describes one signature: choose among [{}] with --signature",
            keys.join(", ")
        )));
    };
    if description.labels.is_none() && description.task != tfmill_metadata::Task::Embedder {
        description.labels = packed_labels(ir, plan)?;
    }
    let ends = |ports: &[Port], values: &[Value]| {
        let end = |(port, &value): (&Port, &Value)| End { name: port.name.clone(), value };
        ports.iter().zip(values).map(end).collect()
    };
    let inputs = ends(&signature.inputs, ir.function_args(*function));
    let outputs = ends(&signature.outputs, ir.returned(*function));
    Ok(Pipeline::default().then_with(&DESCRIBE, |it| {
        (it.description, it.inputs, it.outputs) = (description, inputs, outputs);
    }))
}

/// Those that the model has already.
fn packed_labels(ir: &Ir, plan: &Plan) -> Result<Option<Labels>, Error> {
    let old = tfmill_metadata::read(ir).and_then(Result::ok).unwrap_or_default();
    let name = old.outputs.into_iter().find_map(|it| Some(it.labels?.file));
    let Some((name, mut packed)) = name.zip(PackedFiles::of(plan.source)?) else {
        return Ok(None);
    };
    let origin = format!("the packed file {name}");
    let labels = packed.open(&name).map_err(|cause| format!("cannot read {origin}: {cause}"));
    labels.and_then(|file| Labels::from_reader(origin, name, file)).map(Some).map_err(Error::new)
}
