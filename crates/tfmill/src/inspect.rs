//! What a model takes and gives, what it consists of, and whether it converts.

use crate::convert::packed::PackedFiles;
use crate::convert::{Plan, pipelines, write};
use crate::frontend::{self, Source};
use crate::{
    ConvertOptions, Error, Metadata, ModelSource, Module, PackedFile, Pipeline, Port, RunOptions,
    Severity, Signature, job,
};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use tfmill_ir::Ir;
use tfmill_report::{Entry, Model, Obstacle, Page, element_name};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tfl_escape::blockers::{Hatches, blockers, refusal};

const MOST_WEIGHTS: usize = 10;

/// The choices of [`inspect`]. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// The signatures of a SavedModel to look at; empty means all.
    pub signatures: Vec<String>,
    /// The tags of the MetaGraph to look at; empty means the only one, or else `serve`.
    pub tags: Vec<String>,
    /// Where to cut a GraphDef, or the order of a signature's inputs.
    pub inputs: Vec<String>,
    /// The outputs to keep, in order.
    pub outputs: Vec<String>,
    /// Sizes to pin, by input name; -1 leaves one open.
    pub input_shapes: Vec<(String, Vec<i64>)>,
    /// Also write an HTML page here that shows the model.
    pub html: Option<PathBuf>,
}

/// What [`inspect`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// `saved_model`, `graphdef`, `onnx`, `tflite`, `mlir` or `stablehlo`. More may come.
    pub format: &'static str,
    /// The size of its file, with a SavedModel's variables and assets.
    pub bytes: u64,
    /// Its entry points.
    pub signatures: Vec<Signature>,
    /// Its operators by kind, the most frequent first.
    pub ops: Vec<OpCount>,
    /// The size of all its constants and variables.
    pub weight_bytes: u64,
    /// The ten largest of them, the largest first.
    pub largest_weights: Vec<Weight>,
    /// The multiply-adds of its convolutions, matrix products and recurrent layers. An open size
    /// counts as 1, and each signature, branch and loop body counts once.
    pub multiply_adds: u64,
    /// What [`crate::convert`] makes of it by default; `None` for a `.tflite`.
    pub conversion: Option<Convertibility>,
    /// The metadata of a `.tflite` file.
    pub metadata: Option<Metadata>,
    /// The files that are zipped onto it.
    pub packed_files: Vec<PackedFile>,
    /// Choices that were made for the user, and what limits the figures, in words.
    pub notes: Vec<String>,
}

/// All operators of one kind.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpCount {
    /// As the format spells it: `Conv2D`, `CONV_2D` or `stablehlo.convolution`.
    pub name: String,
    /// How many there are.
    pub count: usize,
    /// Their share of [`Inspection::multiply_adds`].
    pub multiply_adds: u64,
    /// The size of the constants that they take. One that is shared counts for its first user.
    pub weight_bytes: u64,
}

/// A constant or a variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weight {
    /// Its name, which may be empty.
    pub name: String,
    /// The type of its elements, as in [`Port::dtype`].
    pub dtype: String,
    /// Its sizes.
    pub shape: Vec<i64>,
    /// The size of its elements as they are stored.
    pub bytes: u64,
}

/// Whether a model converts to LiteRT's builtins. It does if both lists are empty.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Convertibility {
    /// The kinds of op that have no builtin.
    pub blockers: Vec<Blocker>,
    /// Whatever else makes the conversion fail.
    pub errors: Vec<String>,
}

/// A kind of op that keeps a model from converting.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Blocker {
    /// Its name.
    pub op: String,
    /// How many nodes it concerns.
    pub count: usize,
    /// The names of the first few.
    pub nodes: Vec<String>,
    /// Why, in words.
    pub reasons: Vec<String>,
    /// The flag of `convert` that lets it through, if one does.
    pub flag: Option<&'static str>,
}

impl Convertibility {
    /// Whether nothing stands in the way.
    pub fn converts(&self) -> bool {
        self.blockers.is_empty() && self.errors.is_empty()
    }

    /// Converts a copy of the module, short of writing it.
    fn of(ir: &Ir, plan: &Plan) -> Convertibility {
        let mut copy = Module { ir: ir.clone() };
        let outcome = run(&mut copy, plan.passes()).and_then(|()| {
            tfmill_tflite_io::export(&copy.ir).map_err(|fault| Error::of(vec![fault]))
        });
        let Err(failure) = outcome else { return Convertibility::default() };
        let (ir, hatches) = (&copy.ir, Hatches::default());
        let listed = refusal(ir, ir.module(), hatches);
        let errors = failure.diagnostics().iter().filter(|it| it.severity == Severity::Error);
        let errors = errors.filter(|it| Some(&it.message) != listed.as_ref());
        let blockers = blockers(ir, ir.module(), hatches).into_iter().map(|(op, group)| Blocker {
            op: op.into(),
            count: group.count,
            flag: group.flag(),
            nodes: group.nodes,
            reasons: group.reasons,
        });
        Convertibility {
            blockers: blockers.collect(),
            errors: errors.map(|it| it.to_string().trim_start_matches("error: ").into()).collect(),
        }
    }

    fn obstacles(&self) -> Vec<Obstacle> {
        let blockers = self.blockers.iter().map(|it| {
            let way_out = it.flag.map(|flag| format!("{flag} lets it through"));
            Obstacle {
                op: Some(it.op.clone()),
                explanation: it.reasons.iter().cloned().chain(way_out).collect(),
            }
        });
        let errors =
            self.errors.iter().map(|it| Obstacle { op: None, explanation: vec![it.clone()] });
        errors.chain(blockers).collect()
    }
}

impl InspectOptions {
    fn for_converting(&self) -> ConvertOptions {
        let InspectOptions { signatures, tags, inputs, outputs, input_shapes, html: _ } =
            self.clone();
        ConvertOptions { signatures, tags, inputs, outputs, input_shapes, ..Default::default() }
    }
}

/// Describes `model`, in any format that [`crate::convert`] reads.
pub fn inspect(
    model: impl Into<ModelSource>,
    options: &InspectOptions,
) -> Result<Inspection, Error> {
    job::contain("reading the model", || describe(&model.into(), options))
}

/// What [`outline`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The entry points, with the shapes that the model declares.
    pub signatures: Vec<Signature>,
    /// Whether the model was trained to be quantized, so that its ranges can stand for samples.
    pub is_quantization_aware: bool,
}

/// What reading `model` tells, without the passes that [`inspect`] runs. It writes no page.
pub fn outline(model: impl Into<ModelSource>, options: &InspectOptions) -> Result<Outline, Error> {
    job::contain("reading the model", || {
        let source = Source::open(&model.into())?;
        let ir = source.read(&options.for_converting().selection())?.module.ir;
        let ops = ir.descendants(ir.module());
        let is_quantization_aware = ops.into_iter().any(|op| FakeQuant::OPS.contains(&ir.name(op)));
        Ok(Outline { signatures: Signature::all(&ir), is_quantization_aware })
    })
}

fn describe(place: &ModelSource, options: &InspectOptions) -> Result<Inspection, Error> {
    let (html, options) = (&options.html, options.for_converting());
    let source = Source::open(place)?;
    let plan = Plan::new(&source, &options)?;
    html.iter().try_for_each(|page| write::spare_inputs(Some(&source), &options, page))?;
    let frontend::Model { mut module, mut notes, pending } = source.read(&options.selection())?;
    let conversion = pending.beside(|| {
        let conversion = plan.lowers().then(|| Convertibility::of(&module.ir, &plan));
        if !unfold(&mut module, &source) {
            notes.push("the model could not be frozen, so shapes may be missing".into());
        }
        Ok(conversion)
    })?;
    // A job that was cancelled meanwhile must not pass for a model that does not convert.
    job::enter(job::Stage::Doing("inspecting the model"))?;

    let (ir, model) = (&module.ir, survey(&module.ir));
    let signatures = Signature::all(ir);
    notes.extend(caveat(&model, &signatures).map(String::from));
    let ops = op_counts(&model);
    let metadata = Metadata::of(ir, &mut notes);
    let packed =
        PackedFiles::of(&source).map_err(|damage| notes.push(damage.to_string())).ok().flatten();
    let mut page_notes: Vec<_> = metadata.iter().flat_map(Metadata::as_notes).collect();
    page_notes.extend(packed.as_ref().map(|it| format!("packed files: {}", it.names())));
    let found = Inspection {
        format: source.frontend.name,
        bytes: size_on_disk(&source),
        signatures,
        weight_bytes: model.weights.iter().map(|it| it.bytes).fold(0, u64::saturating_add),
        largest_weights: largest_weights(&model),
        multiply_adds: ops.iter().map(|it| it.multiply_adds).fold(0, u64::saturating_add),
        ops,
        conversion,
        metadata,
        packed_files: packed.map(PackedFiles::list).unwrap_or_default(),
        notes,
    };
    if let Some(file) = html {
        let page = Page {
            title: file_name(place.path()),
            subtitle: source.frontend.title.into(),
            file_bytes: found.bytes,
            notes: [found.notes.clone(), page_notes].concat(),
            obstacles: found.conversion.as_ref().map(Convertibility::obstacles),
            ..Page::default()
        };
        crate::write_file(file, page.html(ir, &model).as_bytes())?;
    }
    Ok(found)
}

/// Freezes and inlines a model as far as it can be, and tells whether that was all the way.
pub(crate) fn unfold(module: &mut Module, source: &Source) -> bool {
    run(module, pipelines::for_inspecting(source)).is_ok()
}

fn run(module: &mut Module, passes: tfmill_rewrite::Pipeline) -> Result<(), Error> {
    let options = RunOptions { verify_each: false, ..RunOptions::default() };
    module.run_passes(&Pipeline(passes), &options, &mut |_, _| {}).map(drop)
}

pub(crate) fn survey(ir: &Ir) -> Model {
    let names = |ports: Vec<Port>| ports.into_iter().map(|port| port.name).collect();
    let entry = |(Signature { key, inputs, outputs }, function)| Entry {
        function,
        key,
        inputs: names(inputs),
        outputs: names(outputs),
    };
    Model::of(ir, &Signature::with_functions(ir).into_iter().map(entry).collect::<Vec<_>>())
}

fn op_counts(model: &Model) -> Vec<OpCount> {
    let count = |tfmill_report::OpTotal { name, count, multiply_adds, weight_bytes }| OpCount {
        name,
        count,
        multiply_adds,
        weight_bytes,
    };
    model.op_totals().into_iter().map(count).collect()
}

fn largest_weights(model: &Model) -> Vec<Weight> {
    let mut weights: Vec<_> = model.weights.iter().collect();
    weights.sort_by_key(|weight| Reverse(weight.bytes));
    let describe = |it: &tfmill_report::Weight| Weight {
        name: it.name.clone(),
        dtype: element_name(it.ty),
        shape: it.ty.shape().unwrap_or_default().into(),
        bytes: it.bytes,
    };
    weights.into_iter().take(MOST_WEIGHTS).map(describe).collect()
}

fn caveat(model: &Model, signatures: &[Signature]) -> Option<&'static str> {
    let mut inputs = signatures.iter().flat_map(|signature| &signature.inputs);
    if model.has_uncounted_layers {
        Some("the multiply-adds leave out layers whose shapes are not known")
    } else {
        let is_open = inputs.any(|it| it.shape.as_ref().is_some_and(|sizes| sizes.contains(&-1)));
        is_open.then_some("the multiply-adds count each open size as 1")
    }
}

fn size_on_disk(source: &Source) -> u64 {
    let files = |path: PathBuf| match path.read_dir() {
        Ok(folder) => folder.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path],
    };
    let companions = source.paths().into_iter().skip(1).flat_map(files);
    let sizes = companions.filter_map(|file| file.metadata().ok().filter(|it| it.is_file()));
    sizes.map(|it| it.len()).fold(source.input.content.len() as u64, u64::saturating_add)
}

/// A page is passed around, so it tells the last part of a path only.
pub(crate) fn file_name(path: Option<&Path>) -> String {
    let Some(path) = path else { return "model".into() };
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
