//! The commands as functions, for the Python package.
//!
//! Python's keywords are spelled as flags and read by the command's own parser, so each option has
//! one definition. Nothing is printed: results and warnings come back as JSON.

pub use crate::held::{Product, Thing};

use crate::held::Held;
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

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Refusal {
        let message = failure.to_string().trim_start_matches("error: ").into();
        Refusal { message, is_usage: failure.is_usage() }
    }
}

pub struct Answer {
    pub json: String,
    pub product: Option<Product>,
}

/// Runs a command as `job`.
pub fn call(job: &Job, arguments: Vec<OsString>, things: Vec<Thing>) -> Result<Answer, Refusal> {
    let held = Held::new(things);
    let value = job.run(|| {
        let (line, passes) = crate::parse(arguments)?;
        Ok::<_, Failure>(match line.command {
            Command::Convert(args) => summary(&convert::execute(*args, &held)?),
            Command::Inspect(args) => inspect::as_json(&inspect::execute(args, &held)?),
            Command::Run(args) => execute::run(&args, &held).map(|()| json!({}))?,
            Command::Verify(args) => execute::as_json(&execute::compare(args, &held)?),
            Command::Opt(args) => {
                let (text, diagnostics) = opt::transform(&args, &passes, held.text())?;
                json!({"text": text, "warnings": warnings(&diagnostics)})
            }
            _ => return Err(Failure::Usage("this command has no function".into())),
        })
    })?;
    Ok(Answer { json: value.to_string(), product: held.into_product() })
}

/// The outline of the model that a command line of `inspect` names, as JSON.
pub fn outline(job: &Job, arguments: Vec<OsString>, things: Vec<Thing>) -> Result<String, Refusal> {
    let found = job.run(|| match crate::parse(arguments)?.0.command {
        Command::Inspect(args) => {
            let (model, options) = args.into_request(&Held::new(things));
            Ok(tfmill::outline(model, &options)?)
        }
        _ => Err(Failure::Usage("this takes the arguments of inspect".into())),
    })?;
    let signatures: Value = found.signatures.iter().map(inspect::signature_as_json).collect();
    Ok(json!({"signatures": signatures, "is_trained": found.is_quantization_aware}).to_string())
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
    let layers = summary
        .layers
        .iter()
        .map(|it| json!({"node": it.node, "op": it.op, "weights": it.weights, "bits": it.bits}));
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
        "layers": layers.collect::<Value>(),
        "notes": summary.notes,
        "warnings": warnings(&summary.warnings),
        "timings": timings.collect::<Value>(),
    })
}
