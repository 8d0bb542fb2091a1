//! Internal to tfmill: the metadata without which MediaPipe Tasks and ML Kit refuse a model.
//!
//! It says how pixels become the input, and what each output means. An app trusts it, so whatever
//! does not fit the model is an error.

mod input;
mod labels;
mod outputs;
mod pixels;

pub use labels::Labels;
pub use pixels::{TAKE_PIXELS, TakePixelsOptions};

use tfmill_ir::{Attr, Attrs, Bytes, Diagnostic, Ir, Op, Result, Severity, Value};
use tfmill_pictures::Normalization;
use tfmill_rewrite::{Options, Pass, Run};
use tfmill_tflite_files::metadata::{METADATA_NAME, ModelMetadata};

/// The module's attribute that holds a file's metadata entries.
const ENTRIES: &str = "tfl.metadata";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Task {
    #[default]
    Classifier,
    Detector,
    Segmenter,
    Embedder,
}

/// What the user says of a model.
#[derive(Clone, Default)]
pub struct Description {
    pub task: Task,
    pub labels: Option<Labels>,
    pub normalization: Option<Normalization>,
}

/// An input or an output, under its name in the signature.
#[derive(Clone)]
pub struct End {
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Default)]
pub struct DescribeOptions {
    pub description: Description,
    pub inputs: Vec<End>,
    pub outputs: Vec<End>,
}

impl Options for DescribeOptions {}

pub static DESCRIBE: Pass<DescribeOptions> =
    Pass::on_module("tfl-describe", "Writes the metadata for a task", |ir, module, run| {
        // As it stands, since no op is to blame.
        describe(ir, module, run).unwrap_or_else(|fault| run.report(fault));
        Ok(())
    });

fn describe(ir: &mut Ir, module: Op, run: &mut Run<DescribeOptions>) -> Result {
    let DescribeOptions { description, inputs, outputs } = &run.options;
    let mut warnings = Vec::new();
    // What the old metadata says of the model as a whole still holds.
    let mut metadata = read(ir).and_then(Result::ok).unwrap_or_default();
    if metadata.has_more {
        return Err("the model's metadata has entries that new metadata would lose, such as a \
                    tokenizer, anchors or further labels: convert it without --task and --labels"
            .into());
    }
    let normalization = description.normalization.clone().or_else(|| normalization(ir));
    metadata.inputs = input::describe(ir, inputs, description.task, normalization, &mut warnings)?;
    (metadata.outputs, metadata.detection_group) =
        outputs::describe(ir, outputs, description, &mut warnings)?;
    let mut entries: Attrs = ir.get(module, ENTRIES).unwrap_or_default();
    entries.set(METADATA_NAME, Attr::Str(metadata.encode().into()));
    ir.set_attr(module, ENTRIES, entries);
    for message in warnings {
        run.report(Diagnostic { severity: Severity::Warning, ..message.into() });
    }
    Ok(())
}

/// The metadata of a module, if it has any.
pub fn read(ir: &Ir) -> Option<Result<ModelMetadata, String>> {
    let entries: Attrs = ir.get(ir.module(), ENTRIES)?;
    let content: Bytes = entries.get(METADATA_NAME)?.get()?;
    Some(ModelMetadata::read(content).map_err(|cause| cause.to_string()))
}

/// How pixels become the only input, by the module's metadata.
pub fn normalization(ir: &Ir) -> Option<Normalization> {
    let inputs = read(ir)?.ok()?.inputs;
    let [input] = &inputs[..] else { return None };
    let [mean, std] = input.normalization.as_ref()?;
    Normalization::new(mean, std).ok()
}
