//! Converting a model: read it, run a pipeline, write the result.

mod boundary;
mod device;
mod options;
mod packed;
pub(crate) mod pipelines;
mod quantize;
pub(crate) mod read;
mod report;
mod summary;
pub(crate) mod write;

pub use options::{
    ConvertOptions, Format, IoType, PerTensor, Quantization, Rnn, RuntimeVersion, Samples, Target,
};
pub(crate) use quantize::Trial;
pub use summary::{Grid, Port, RaisedOp, Signature, Summary};

use crate::{Error, Module, Pipeline, PrintOptions, RunOptions, job};
use std::path::Path;
use std::time::Instant;

/// Converts the model at `model` and writes it to `output`. On failure nothing is written.
pub fn convert(
    model: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
) -> Result<Summary, Error> {
    job::contain("reading the model", || convert_file(model.as_ref(), output.as_ref(), options))
}

fn convert_file(model: &Path, output: &Path, options: &ConvertOptions) -> Result<Summary, Error> {
    quantize::check_options(options)?;
    device::check_options(options)?;
    let source = tfmill_tf_io::Source::open(model).map_err(Error::new)?;
    write::check_destination(&source, output, options)?;
    let (mut module, mut journal, mut summary) = compile(&source, options, &Trial::Calibration)?;
    device::account(&module.ir, options, &mut summary);
    summary.signatures = Signature::all(&module.ir);
    [summary.select_tf_ops, summary.custom_ops] = tfmill_tfl_flow::escape::foreign_ops(&module.ir);
    journal.keep_result(&module.ir);
    let start = Instant::now();
    job::contain("writing", || write::model(&mut module, &source, output, options, &mut summary))?;
    summary.timings.push(("write", start.elapsed()));
    job::contain("writing the report", || journal.write(&source, output, &summary))?;
    Ok(summary)
}

/// Converts as far as the module that would be written.
pub(crate) fn rehearse(
    model: &Path,
    options: &ConvertOptions,
    trial: &Trial,
) -> Result<Summary, Error> {
    let source = tfmill_tf_io::Source::open(model).map_err(Error::new)?;
    compile(&source, options, trial).map(|(_, _, summary)| summary)
}

fn compile<'a>(
    source: &tfmill_tf_io::Source,
    options: &'a ConvertOptions,
    trial: &Trial,
) -> Result<(Module, report::Journal<'a>, Summary), Error> {
    let float = pipelines::for_options(options, source)
        .followed_by(device::preparation(options))
        .followed_by(quantize::preparation(options));
    let completion = quantize::completion(options);
    check_pass_names(&float.clone().followed_by(completion.clone()), &options.print_ir_after)?;
    let mut summary = Summary::default();
    let (mut module, checksums) = read::model(source, options, &mut summary)?;
    device::pin_batch(&mut module.ir, options, &mut summary)?;
    device::check_inputs(&module.ir, options)?;
    let run = RunOptions {
        verify_each: cfg!(debug_assertions),
        print_after: options.print_ir_after.clone(),
        print: PrintOptions { elide_constants_above: Some(64), ..PrintOptions::default() },
    };
    let mut journal = report::Journal::new(&module.ir, options);
    read::verifying(&checksums, || {
        summary.add(journal.run(&mut module, float, &run)?);
        if options.quantize.is_none() {
            summary.add(journal.run(&mut module, completion, &run)?);
            return Ok(());
        }
        journal.keep_float(&module.ir);
        let run = &mut |module: &mut Module, passes| journal.run(module, passes, &run);
        quantize::quantize(&mut module, (options, trial), run, &mut summary)
    })?;
    Ok((module, journal, summary))
}

/// How far a model is taken before it is run.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// Its variables are restored, but its ops are the ones that it was saved with.
    Imported,
    Converted,
}

/// Reads a model for the interpreter.
pub(crate) fn load(model: &Path, options: &ConvertOptions, stage: Stage) -> Result<Module, Error> {
    let source = tfmill_tf_io::Source::open(model).map_err(Error::new)?;
    let (mut module, checksums) = read::model(&source, options, &mut Summary::default())?;
    let pipeline = match stage {
        _ if source.format == tfmill_formats::Format::Tflite => pipelines::for_running_tflite(),
        Stage::Imported => pipelines::for_running(source.folder()),
        Stage::Converted => pipelines::for_options(options, &source),
    };
    read::verifying(&checksums, || module.run(&Pipeline(pipeline), &RunOptions::default()))?;
    Ok(module)
}

fn check_pass_names(pipeline: &tfmill_rewrite::Pipeline, names: &[String]) -> Result<(), Error> {
    for name in names.iter().filter(|name| *name != "all") {
        tfmill_rewrite::find_pass(&pipeline.passes(), name)
            .map_err(|error| Error::new(format!("--print-ir-after: in this conversion {error}")))?;
    }
    Ok(())
}
