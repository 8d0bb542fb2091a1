//! `tfmill run` and `tfmill verify`

use crate::held::{Held, Product};
use crate::terminal::{Failure, inform, printable, write_output};
use serde_json::json;
use std::path::{Path, PathBuf};
use tfmill::{Normalization, OutputError, Verification, VerifyOptions};

#[derive(clap::Args)]
pub struct RunArgs {
    /// Any model that `convert` reads
    model: PathBuf,
    /// An .npz file with an array for each input, an .npy file, or a folder of pictures
    #[arg(long, value_name = "PATH")]
    input: PathBuf,
    /// How pixels from 0 to 255 become inputs: (pixel - MEAN) / STD. For each channel: all means, then all deviations
    #[arg(long, value_name = "MEAN,STD", allow_hyphen_values = true)]
    normalize: Option<Normalization>,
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
    /// The inputs of one run, or samples as for --calibration [default: seeded inputs]
    #[arg(long, value_name = "PATH")]
    input: Option<PathBuf>,
    /// How pixels from 0 to 255 become inputs: (pixel - MEAN) / STD. For each channel: all means, then all deviations
    #[arg(long, value_name = "MEAN,STD", allow_hyphen_values = true, requires = "input")]
    normalize: Option<Normalization>,
    /// The error to allow [default: 1e-4 of the largest value, or as for convert if quantized]
    #[arg(long, value_name = "X", value_parser = parse_error)]
    tolerance: Option<f64>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn parse_error(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&number| number >= 0.0)
        .ok_or("expected a number that is not negative")
}

pub fn run(args: &RunArgs, held: &Held) -> Result<(), Failure> {
    let (model, signature) = (held.model(&args.model), args.signature.as_deref());
    let input = held.input(&args.input, args.normalize.clone());
    if !held.wants(&args.output) {
        return Ok(tfmill::run(model, input, &args.output, signature)?);
    }
    held.deliver(Product::Arrays(tfmill::run_arrays(model, input, signature)?));
    Ok(())
}

pub fn compare(args: VerifyArgs, held: &Held) -> Result<Verification, Failure> {
    let mut options = VerifyOptions::default();
    options.samples = args.input.map(|input| held.input(&input, args.normalize));
    options.tolerance = args.tolerance;
    Ok(tfmill::verify(held.model(&args.original), held.model(&args.converted), &options)?)
}

pub fn verify(args: VerifyArgs) -> Result<(), Failure> {
    let (json, found) = (args.json, compare(args, &Held::default())?);
    found.notes.iter().for_each(|note| inform(format_args!("note: {note}")));
    let report = if json { format!("{:#}", as_json(&found)) } else { printable(&as_text(&found)) };
    write_output(Path::new("-"), (report + "\n").as_bytes())?;
    if found.passed { Ok(()) } else { Err(Failure::Reported) }
}

fn measure(found: &Verification) -> &'static str {
    if found.quantized { "rms" } else { "max" }
}

fn as_text(found: &Verification) -> String {
    let output = |it: &OutputError| {
        let error =
            if found.quantized { format!("error {:.4}, ", it.error) } else { String::new() };
        let agreement =
            it.top1_agreement.map(|share| format!(", top-1 agreement {:.1}%", 100.0 * share));
        let (name, signature, agreement) = (&it.name, &it.signature, agreement.unwrap_or_default());
        format!("{name} of {signature}: {error}max {:.2e}, rms {:.2e}{agreement}", it.max, it.rms)
    };
    let mut lines: Vec<_> = found.outputs.iter().map(output).collect();
    if !found.layers.is_empty() {
        lines.push("the layers that add the most rms error:".into());
    }
    lines.extend(
        found
            .layers
            .iter()
            .map(|it| format!("  +{:.2e} to {:.2e}  {}", it.added, it.error, it.name)),
    );
    lines.extend(found.faults.iter().map(ToString::to_string));
    lines.push(verdict(found));
    if !found.remedy.is_empty() {
        let flags = shlex::try_join(found.remedy.iter().map(String::as_str)).unwrap_or_default();
        lines.push(format!("to mend it, convert again with: {flags}"));
    }
    lines.join("\n")
}

fn verdict(found: &Verification) -> String {
    let inputs = match found.samples {
        _ if found.seeded => "seeded inputs".into(),
        1 => "1 sample".into(),
        count => format!("{count} samples"),
    };
    let limit = format!("the tolerance of {} ({}) on {inputs}", found.tolerance, measure(found));
    match found.passed {
        false if !found.faults.is_empty() => {
            "failed: LiteRT refuses these ops, or gets them wrong".into()
        }
        false => format!("failed: above {limit}"),
        true if found.judged => format!("ok: within {limit}"),
        true => {
            "accuracy was not judged: seeded inputs are unlike those that the file was calibrated \
                 for, so give --input. It keeps within its kernels' limits"
                .into()
        }
    }
}

pub fn output_as_json(it: &OutputError) -> serde_json::Value {
    json!({
        "signature": it.signature,
        "name": it.name,
        "error": it.error,
        "max": it.max,
        "rms": it.rms,
        "top1_agreement": it.top1_agreement,
    })
}

/// An infinite error is `null`.
pub fn as_json(found: &Verification) -> serde_json::Value {
    let layers = found
        .layers
        .iter()
        .map(|it| json!({"name": it.name, "added": it.added, "error": it.error}));
    let faults =
        found.faults.iter().map(|it| it.to_string().trim_start_matches("error: ").to_string());
    json!({
        "passed": found.passed,
        "judged": found.judged,
        "seeded": found.seeded,
        "samples": found.samples,
        "measure": measure(found),
        "tolerance": found.tolerance,
        "outputs": found.outputs.iter().map(output_as_json).collect::<Vec<_>>(),
        "layers": layers.collect::<Vec<_>>(),
        "faults": faults.collect::<Vec<_>>(),
        "remedy": found.remedy,
        "notes": found.notes,
    })
}
