//! `tfmill run` and `tfmill verify`

use crate::terminal::{Failure, inform, printable, write_output};
use serde_json::json;
use std::path::{Path, PathBuf};
use tfmill::{Verification, VerifyOptions};

#[derive(clap::Args)]
pub struct RunArgs {
    /// Any model that `convert` reads
    model: PathBuf,
    /// An array for each input, by name
    #[arg(long, value_name = "IN.npz")]
    input: PathBuf,
    /// The file to write, with an array for each output
    #[arg(short, long, value_name = "OUT.npz")]
    output: PathBuf,
    /// The signature to run
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The model that was converted
    original: PathBuf,
    /// What it was converted to
    converted: PathBuf,
    /// An array for each input, by name [default: seeded inputs]
    #[arg(long, value_name = "IN.npz")]
    input: Option<PathBuf>,
    /// The error to allow [default: 1e-4 of the largest value, or 0.25 rms if quantized]
    #[arg(long, value_name = "X", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&number| number >= 0.0)
        .ok_or("expected a number that is not negative")
}

pub fn run(args: &RunArgs) -> Result<(), Failure> {
    Ok(tfmill::run(&args.model, &args.input, &args.output, args.signature.as_deref())?)
}

pub fn compare(args: VerifyArgs) -> Result<Verification, Failure> {
    let mut options = VerifyOptions::default();
    (options.input, options.tolerance) = (args.input, args.tolerance);
    Ok(tfmill::verify(&args.original, &args.converted, &options)?)
}

pub fn verify(args: VerifyArgs) -> Result<(), Failure> {
    let (json, found) = (args.json, compare(args)?);
    found.notes.iter().for_each(|note| inform(format_args!("note: {note}")));
    let report = if json { format!("{:#}", as_json(&found)) } else { printable(&as_text(&found)) };
    write_output(Path::new("-"), (report + "\n").as_bytes())?;
    if found.passed { Ok(()) } else { Err(Failure::Reported) }
}

fn measure(found: &Verification) -> &'static str {
    if found.quantized { "rms" } else { "max" }
}

fn as_text(found: &Verification) -> String {
    let mut lines = Vec::new();
    for it in &found.outputs {
        lines.push(format!(
            "{} of {}: max {:.2e}, rms {:.2e}",
            it.name, it.signature, it.max, it.rms
        ));
    }
    if !found.layers.is_empty() {
        lines.push("the layers that add the most rms error:".into());
    }
    lines.extend(
        found
            .layers
            .iter()
            .map(|it| format!("  +{:.2e} to {:.2e}  {}", it.added, it.error, it.name)),
    );
    let verdict = if found.passed { "ok: within" } else { "failed: above" };
    lines.push(format!("{verdict} the tolerance of {} ({})", found.tolerance, measure(found)));
    lines.join("\n")
}

/// An infinite error is `null`.
pub fn as_json(found: &Verification) -> serde_json::Value {
    let outputs = found.outputs.iter().map(
        |it| json!({"signature": it.signature, "name": it.name, "max": it.max, "rms": it.rms}),
    );
    let layers = found
        .layers
        .iter()
        .map(|it| json!({"name": it.name, "added": it.added, "error": it.error}));
    json!({
        "passed": found.passed,
        "measure": measure(found),
        "tolerance": found.tolerance,
        "outputs": outputs.collect::<Vec<_>>(),
        "layers": layers.collect::<Vec<_>>(),
        "notes": found.notes,
    })
}
