//! `tfmill opt`

mod expectations;

use crate::terminal::{Failure, Source, forgo_progress, tell, write_output};
use clap::ArgAction;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;
use tfmill::{Diagnostic, Module, ParseOptions, Pipeline, PrintOptions, RunOptions};

const SPLIT_MARKER: &str = "// -----";

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// MLIR text, or - for stdin
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The file to write, or - for stdout
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// List the passes and their options
    #[arg(long)]
    list_passes: bool,
    /// Treat the parts between `// -----` lines as separate inputs
    #[arg(long)]
    split_input_file: bool,
    /// Succeed only if the diagnostics are those that `expected-error` comments announce
    #[arg(long)]
    verify_diagnostics: bool,
    /// Verify the module after each pass
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    verify_each: bool,
    /// Accept ops, types and attributes of unknown dialects
    #[arg(long)]
    allow_unregistered_dialect: bool,
    #[command(flatten)]
    print: PrintArgs,
    /// Print the module to stderr after each pass
    #[arg(long)]
    mlir_print_ir_after_all: bool,
    /// Print the module to stderr after these passes
    #[arg(long, value_delimiter = ',', value_name = "PASS")]
    mlir_print_ir_after: Vec<String>,
    /// Print the time that each pass took
    #[arg(long)]
    mlir_timing: bool,
    /// Print what the passes counted
    #[arg(long)]
    mlir_pass_statistics: bool,
    /// No effect: passes always run on one thread
    #[arg(long)]
    mlir_disable_threading: bool,
}

#[derive(clap::Args)]
pub struct PrintArgs {
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print each op's location
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// No effect: locations are always printed in place, never as aliases
    #[arg(long)]
    mlir_print_local_scope: bool,
    /// Leave out the contents of constants with more elements than this
    #[arg(long, value_name = "COUNT")]
    mlir_elide_elementsattrs_if_larger: Option<u16>,
}

impl PrintArgs {
    pub fn options(&self) -> PrintOptions {
        let mut options = PrintOptions::default();
        options.generic = self.mlir_print_op_generic;
        options.locations = self.mlir_print_debuginfo;
        options.elide_constants_above = self.mlir_elide_elementsattrs_if_larger;
        options
    }
}

/// Removes the long flags that `opt` does not know, and returns each as pipeline text.
pub fn take_pass_flags(arguments: &mut Vec<OsString>) -> Vec<String> {
    let command = <Args as clap::Args>::augment_args(clap::Command::new("opt"));
    let is_known = |name: &str| {
        matches!(name, "" | "help" | "quiet")
            || command.get_arguments().any(|arg| arg.get_long() == Some(name))
    };
    let mut passes = Vec::new();
    let mut rest = std::mem::take(arguments).into_iter();
    while let Some(argument) = rest.next() {
        let flag = argument.to_str().and_then(|text| text.strip_prefix("--")).unwrap_or_default();
        match flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))) {
            (name, _) if is_known(name) => arguments.push(argument),
            ("pass-pipeline", Some(text)) => passes.push(text.to_string()),
            ("pass-pipeline", None) => {
                passes.extend(rest.next().map(|text| text.to_string_lossy().into()))
            }
            // TensorFlow has this option of a pass as a flag of its own.
            ("quant-test-stats", Some(stats))
                if let Some(pass) = passes.iter_mut().rfind(|it| *it == "quant-import-stats{}") =>
            {
                *pass = format!("quant-import-stats{{stats={{{stats}}}}}");
            }
            (name, options) => passes.push(format!("{name}{{{}}}", options.unwrap_or_default())),
        }
    }
    passes
}

fn pipeline(args: &Args, passes: &[String]) -> Result<Pipeline, Failure> {
    let parse = |text: &String| {
        Pipeline::parse(text)
            .map_err(|error| Failure::Usage(error.diagnostics()[0].message.clone()))
    };
    let pipeline = passes
        .iter()
        .try_fold(Pipeline::default(), |all, text| parse(text).map(|next| all.then(next)))?;
    args.mlir_print_ir_after.iter().try_for_each(|name| parse(name).map(drop))?;
    Ok(pipeline)
}

/// What the passes make of one module, and their warnings.
pub fn transform(
    args: &Args,
    passes: &[String],
    text: &[u8],
) -> Result<(String, Vec<Diagnostic>), Failure> {
    let mut options = ParseOptions::default();
    options.allow_unregistered_dialects = args.allow_unregistered_dialect;
    Ok(process(text, &options, &pipeline(args, passes)?, args)?)
}

pub fn run(args: &Args, passes: &[String]) -> Result<(), Failure> {
    if args.list_passes {
        return write_output(&args.output, pass_list().as_bytes());
    }
    let pipeline = pipeline(args, passes)?;
    let source = Source::read(&args.input)?;
    let (mut outputs, mut failed) = (Vec::new(), false);
    for (first_line, text) in parts(&source.bytes, args.split_input_file) {
        let mut options = ParseOptions::default();
        options.file = source.name.clone();
        options.first_line = first_line;
        options.allow_unregistered_dialects = args.allow_unregistered_dialect;
        let (output, diagnostics) = match process(text, &options, &pipeline, args) {
            Ok((output, diagnostics)) => (Some(output), diagnostics),
            Err(error) => (None, error.diagnostics().to_vec()),
        };
        if args.verify_diagnostics {
            failed |= !expectations::check(&source, text, first_line, diagnostics);
        } else {
            source.report(&diagnostics);
            failed |= output.is_none();
        }
        outputs.push(output.unwrap_or_default());
    }
    if !failed || args.output == std::path::Path::new("-") {
        write_output(&args.output, outputs.join(&format!("\n{SPLIT_MARKER}\n")).as_bytes())?;
    }
    if failed { Err(Failure::Reported) } else { Ok(()) }
}

fn process(
    text: &[u8],
    parse: &ParseOptions,
    pipeline: &Pipeline,
    args: &Args,
) -> Result<(String, Vec<Diagnostic>), tfmill::Error> {
    let mut options = RunOptions::default();
    options.verify_each = args.verify_each;
    options.print = args.print.options();
    options.print_after = if args.mlir_print_ir_after_all {
        vec!["all".into()]
    } else {
        args.mlir_print_ir_after.clone()
    };
    if !options.print_after.is_empty() {
        forgo_progress();
    }
    let mut module = Module::parse(text, parse)?;
    let warnings = module.warnings();
    let report = module.run(pipeline, &options)?;
    if args.mlir_timing {
        print_timings(&report.timings);
    }
    for (pass, what, count) in report.statistics.iter().filter(|_| args.mlir_pass_statistics) {
        tell(format_args!("{pass}: {count} {what}"));
    }
    let lines = report.printed.iter().flat_map(|text| text.lines());
    let comments: String = lines.map(|line| format!("// {line}\n")).collect();
    Ok((module.print(&options.print) + &comments, [warnings, report.diagnostics].concat()))
}

pub fn print_timings(timings: &[(&str, Duration)]) {
    let total = ("total", timings.iter().map(|timing| timing.1).sum());
    for (pass, time) in timings.iter().chain([&total]) {
        tell(format_args!("{:>10.3} ms  {pass}", time.as_secs_f64() * 1e3));
    }
}

/// The separate inputs, each with the number of its first line.
fn parts(text: &[u8], split: bool) -> Vec<(u32, &[u8])> {
    let mut parts = Vec::new();
    let (mut first_line, mut start, mut end) = (1, 0, 0);
    for (line, number) in text.split_inclusive(|&byte| byte == b'\n').zip(1..) {
        if split && line.trim_ascii() == SPLIT_MARKER.as_bytes() {
            parts.push((first_line, &text[start..end]));
            (first_line, start) = (number + 1, end + line.len());
        }
        end += line.len();
    }
    parts.push((first_line, &text[start..]));
    parts
}

fn pass_list() -> String {
    let mut list = String::new();
    for pass in tfmill::passes() {
        let _ = writeln!(list, "-{}\n    {}", pass.name, pass.summary);
        for option in pass.options {
            let _ = writeln!(list, "      {}={}  {}", option.name, option.default, option.help);
        }
    }
    list
}
