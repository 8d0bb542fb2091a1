//! Converting a model: read it, run the stages, write the result.

mod describe;
mod device;
mod options;
pub(crate) mod packed;
pub(crate) mod pipelines;
mod plan;
mod quantize;
mod report;
#[cfg(test)]
mod rule_tests;
mod sparse;
mod stage;
mod stages;
mod summary;
pub(crate) mod write;

pub use options::{
    ConvertOptions, Format, IoType, PerTensor, Quantization, Rnn, RuntimeVersion, Target, Task,
};
pub(crate) use plan::{Plan, Trial};
pub use summary::{Grid, LayerWidth, Port, RaisedOp, Signature, Summary};

use crate::frontend::{Model, Pending, Source};
use crate::{Error, Metadata, ModelSource, Module, Pipeline, Progress, RunOptions, job};
use stage::Conversion;
use std::path::Path;
use std::time::Instant;
use write::Destination;

/// Converts `model` and writes it to `output`. On failure nothing is written.
pub fn convert(
    model: impl Into<ModelSource>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
) -> Result<Summary, Error> {
    convert_to(&model.into(), Destination::File(output.as_ref()), options)
}

/// As [`convert`], but gives the contents of the file. C needs two files, so it is refused.
pub fn convert_to_bytes(
    model: impl Into<ModelSource>,
    options: &ConvertOptions,
) -> Result<(Vec<u8>, Summary), Error> {
    let mut content = Vec::new();
    let summary = convert_to(&model.into(), Destination::Memory(&mut content), options)?;
    Ok((content, summary))
}

fn convert_to(
    model: &ModelSource,
    destination: Destination,
    options: &ConvertOptions,
) -> Result<Summary, Error> {
    let work = || compile_and_write(model, destination, options);
    job::contain("reading the model", || {
        if options.progress { Progress::during(work) } else { work() }
    })
}

fn compile_and_write(
    model: &ModelSource,
    destination: Destination,
    options: &ConvertOptions,
) -> Result<Summary, Error> {
    let mut source = Source::open(model)?;
    destination.unmap_if_replaced(&mut source.input);
    let plan = Plan::new(&source, options)?;
    write::check_destination(&source, &destination, options)?;
    compile(&plan, options, |conversion, pending| deliver(conversion, destination, pending))
}

fn deliver(
    conversion: Conversion,
    destination: Destination,
    pending: &Pending,
) -> Result<Summary, Error> {
    let Conversion { plan, mut module, mut summary, mut journal, .. } = conversion;
    device::account(&module.ir, plan, &mut summary);
    sparse::account(&module.ir, plan, &mut summary);
    summary.signatures = Signature::all(&module.ir);
    [summary.select_tf_ops, summary.custom_ops] = tfmill_tfl_escape::foreign_ops(&module.ir);
    if plan.writes_litert() {
        let metadata = Metadata::of(&module.ir, &mut summary.notes);
        summary.notes.extend(metadata.iter().flat_map(Metadata::as_notes));
    }
    journal.keep_result(&module.ir);
    let (start, output) = (Instant::now(), destination.path());
    job::contain("writing", || {
        write::model(&mut module, plan, destination, pending, &mut summary)
    })?;
    summary.timings.push(("write", start.elapsed()));
    job::contain("writing the report", || journal.write(output, &summary))?;
    Ok(summary)
}

/// Converts as far as the module that would be written, and judges it on `trial`.
pub(crate) fn rehearse(
    model: &ModelSource,
    options: &ConvertOptions,
    trial: Trial,
) -> Result<Summary, Error> {
    let source = Source::open(model)?;
    // A plan refuses a limit without samples, but here the trial supplies them.
    let mut plan = Plan::new(&source, &ConvertOptions { max_error: None, ..options.clone() })?;
    if let Some(quantizing) = &mut plan.quantizing {
        quantizing.max_error = options.max_error.unwrap_or(quantizing.max_error);
        quantizing.trial = trial;
    }
    compile(&plan, options, |conversion, _| Ok(conversion.summary))
}

/// The model's checksums may still be pending when `finish` gets the result.
fn compile(
    plan: &Plan,
    options: &ConvertOptions,
    finish: impl FnOnce(Conversion, &Pending) -> Result<Summary, Error>,
) -> Result<Summary, Error> {
    check_pass_names(plan, &options.print_ir_after)?;
    let start = Instant::now();
    let Model { module, notes, pending } = plan.source.read(&options.selection())?;
    let (timings, warnings) = (vec![("read", start.elapsed())], plan::doubts(options));
    let summary = Summary { notes, timings, warnings, ..Summary::default() };
    let journal = report::Journal::new(&module.ir, plan, options.report.as_deref());
    let quantizer = quantize::State::default();
    let mut conversion = Conversion { plan, options, module, summary, journal, quantizer };
    pending.beside(|| conversion.run_stages().and_then(|()| finish(conversion, &pending)))
}

/// How far a model is taken before it is run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Its variables are restored, but its ops are the ones that it was saved with.
    Imported,
    Converted,
}

/// Reads a model for the interpreter.
pub(crate) fn load(
    model: &ModelSource,
    options: &ConvertOptions,
    depth: Depth,
) -> Result<Module, Error> {
    let source = Source::open(model)?;
    let Model { mut module, pending, .. } = source.read(&options.selection())?;
    let pipeline = match depth == Depth::Imported || source.frontend.is_lowered {
        true => pipelines::for_running(&source),
        false => Plan::new(&source, options)?.passes(),
    };
    pending.beside(|| module.run(&Pipeline(pipeline), &RunOptions::default()))?;
    Ok(module)
}

fn check_pass_names(plan: &Plan, names: &[String]) -> Result<(), Error> {
    for name in names.iter().filter(|name| *name != "all") {
        let passes = plan.passes().then_if(plan.quantizes(), quantize::PASSES).passes();
        tfmill_rewrite::find_pass(&passes, name)
            .map_err(|error| Error::new(format!("--print-ir-after: in this conversion {error}")))?;
    }
    Ok(())
}
