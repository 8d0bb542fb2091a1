//! Converting a model: read it, run a pipeline, write the result.

mod options;
mod pipelines;
mod quantize;
mod read;
mod summary;
mod write;

pub use options::{ConvertOptions, Format, Quantization};
pub use summary::{Port, Signature, Summary};

use crate::{Error, Pipeline, PrintOptions, RunOptions};
use std::path::Path;

/// Converts the model at `model` and writes it to `output`. On failure nothing is written.
pub fn convert(
    model: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
) -> Result<Summary, Error> {
    let source = tfmill_tf_io::Source::open(model.as_ref()).map_err(Error::new)?;
    let pipeline =
        pipelines::for_options(options, &source).followed_by(quantize::pipeline(options));
    check_pass_names(&pipeline, &options.print_ir_after)?;
    let mut summary = Summary::default();
    let (mut module, checksums) = read::model(&source, options, &mut summary)?;
    let run = RunOptions {
        verify_each: cfg!(debug_assertions),
        print_after: options.print_ir_after.clone(),
        print: PrintOptions { elide_constants_above: Some(64), ..PrintOptions::default() },
    };
    let report = read::verifying(&checksums, || module.run(&Pipeline(pipeline), &run))?;
    summary.warnings.extend(report.diagnostics);
    summary.timings.extend(report.timings);
    summary.signatures = Signature::all(&module.ir);
    [summary.select_tf_ops, summary.custom_ops] = tfmill_tfl_flow::escape::foreign_ops(&module.ir);
    write::model(&module, output.as_ref(), options, &mut summary)?;
    Ok(summary)
}

fn check_pass_names(pipeline: &tfmill_rewrite::Pipeline, names: &[String]) -> Result<(), Error> {
    for name in names.iter().filter(|name| *name != "all") {
        tfmill_rewrite::find_pass(&pipeline.passes(), name)
            .map_err(|error| Error::new(format!("--print-ir-after: in this conversion {error}")))?;
    }
    Ok(())
}
