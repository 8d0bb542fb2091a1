//! The commands as functions, for the Python package.
//!
//! Python's keywords are spelled as flags and read by the command's own parser, so each option has
//! one definition. Nothing is printed: results and warnings come back as JSON.

use crate::terminal::Failure;
use crate::{Command, Line, convert, execute, inspect, opt};
use clap::CommandFactory;
use serde_json::{Value, json};
use std::ffi::OsString;
use tfmill::{Diagnostic, Job, Summary};

/// Why a call failed.
pub struct Refusal {
    pub message: String,
    /// Whether the arguments are at fault, and not the model.
    pub is_usage: bool,
}

/// Runs a command as `job`. `text` is the module for `opt`.
pub fn call(job: &Job, arguments: Vec<OsString>, text: &[u8]) -> Result<String, Refusal> {
    let answer = job.run(|| {
        let (line, passes) = crate::parse(arguments)?;
        Ok::<_, Failure>(match line.command {
            Command::Convert(args) => summary(&convert::execute(*args)?),
            Command::Inspect(args) => inspect::as_json(&inspect::execute(args)?),
            Command::Run(args) => execute::run(&args).map(|()| json!({}))?,
            Command::Verify(args) => execute::as_json(&execute::compare(args)?),
            Command::Opt(args) => {
                let (text, diagnostics) = opt::transform(&args, &passes, text)?;
                json!({"text": text, "warnings": warnings(&diagnostics)})
            }
            _ => return Err(Failure::Usage("this command has no function".into())),
        })
    });
    answer.map(|value| value.to_string()).map_err(|failure| Refusal {
        is_usage: failure.is_usage(),
        message: failure.to_string().trim_start_matches("error: ").into(),
    })
}

/// The long flags of a command, each with the values that it is limited to.
pub fn flags(command: &str) -> Vec<(String, Vec<String>)> {
    let root = Line::command();
    let arguments = root.find_subcommand(command).into_iter().flat_map(|it| it.get_arguments());
    let describe = |argument: &clap::Arg| {
        let values = argument.get_possible_values();
        Some((argument.get_long()?.into(), values.iter().map(|it| it.get_name().into()).collect()))
    };
    arguments.filter_map(describe).collect()
}

fn warnings(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics.iter().map(|it| it.to_string().trim_start_matches("warning: ").into()).collect()
}

fn summary(summary: &Summary) -> Value {
    let signatures = summary.signatures.iter().map(inspect::signature_as_json);
    let timings = summary.timings.iter().map(|(name, time)| json!([name, time.as_secs_f64()]));
    let raised = summary.raised.iter().map(
        |it| json!({"node": it.node, "op": it.op, "precision": it.precision, "reason": it.reason}),
    );
    json!({
        "size": summary.bytes,
        "operators": summary.operators,
        "peak_activation_bytes": summary.peak_activation_bytes,
        "signatures": signatures.collect::<Value>(),
        "select_tf_ops": summary.select_tf_ops,
        "custom_ops": summary.custom_ops,
        "errors": summary.errors.iter().map(execute::output_as_json).collect::<Value>(),
        "checked_samples": summary.checked_samples,
        "raised": raised.collect::<Value>(),
        "notes": summary.notes,
        "warnings": warnings(&summary.warnings),
        "timings": timings.collect::<Value>(),
    })
}
