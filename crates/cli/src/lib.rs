//! Internal to tfmill: the command line, which the binary and the Python package share.

mod convert;
pub mod embedded;
mod execute;
mod held;
mod help;
mod inspect;
mod opt;
mod selection;
mod supervise;
mod terminal;
mod tflite_convert;
mod trace;
mod translate;

use clap::{CommandFactory, Parser};
use held::Held;
use std::ffi::OsString;
use std::path::Path;
use terminal::Failure;

/// TensorFlow's graph compiler without TensorFlow.
#[derive(Parser)]
#[command(name = "tfmill", version, no_binary_name = true, bin_name = "tfmill")]
#[command(after_help = help::TFMILL)]
struct Line {
    #[command(subcommand)]
    command: Command,
    /// Print no summary, notes or progress: only results, warnings and errors
    #[arg(short, long, global = true, display_order = 900)]
    quiet: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Convert a Keras file, a SavedModel or a GraphDef to .tflite
    #[command(after_help = help::CONVERT)]
    Convert(Box<convert::Args>),
    /// Tell what a model takes and gives, what it consists of, and whether it converts
    #[command(after_help = help::INSPECT)]
    Inspect(inspect::Args),
    /// Run a model on the arrays of an .npz file
    #[command(after_help = help::RUN)]
    Run(execute::RunArgs),
    /// Compare a converted model with its original
    #[command(after_help = help::VERIFY)]
    Verify(execute::VerifyArgs),
    /// Run passes over MLIR text
    #[command(after_help = help::OPT)]
    Opt(opt::Args),
    /// Import to MLIR, or export from it, without optimizing
    #[command(after_help = help::TRANSLATE)]
    Translate(Box<translate::Args>),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
}

/// Does what the arguments after the program's name ask for, and returns the exit status.
/// It takes over the process's signals and its panic hook.
pub fn main(arguments: Vec<OsString>) -> u8 {
    supervise::run(move || run(arguments))
}

fn run(arguments: Vec<OsString>) -> Result<(), Failure> {
    let (line, passes) = parse(arguments)?;
    terminal::set_quiet(line.quiet);
    match line.command {
        Command::Convert(args) => convert::run(*args),
        Command::Inspect(args) => inspect::run(args),
        Command::Run(args) => execute::run(&args, &Held::default()),
        Command::Verify(args) => execute::verify(args),
        Command::Opt(args) => opt::run(&args, &passes),
        Command::Translate(args) => translate::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Line::command(), "tfmill", &mut script);
            terminal::write_output(Path::new("-"), &script)
        }
    }
}

/// The command line, and the passes that it names. Other tools' spellings are turned into ours.
fn parse(mut arguments: Vec<OsString>) -> Result<(Line, Vec<String>), Failure> {
    let quiet_flags = arguments.iter().take_while(|word| *word == "-q" || *word == "--quiet");
    let mut rest = arguments.split_off(arguments.len().min(quiet_flags.count() + 1));
    let mut passes = Vec::new();
    match arguments.last().and_then(|name| name.to_str()) {
        Some("convert") => rest = tflite_convert::respell(rest).map_err(Failure::Usage)?,
        Some("translate") => rest.iter_mut().for_each(double_the_dash),
        Some("opt") => {
            rest.iter_mut().for_each(double_the_dash);
            passes = opt::take_pass_flags(&mut rest);
        }
        _ => {}
    }
    let line = Line::try_parse_from(arguments.into_iter().chain(rest)).map_err(Failure::Parser)?;
    Ok((line, passes))
}

/// LLVM's tools take long flags with one dash too.
fn double_the_dash(argument: &mut OsString) {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    if name
        .is_some_and(|name| name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic()))
    {
        *argument = OsString::from_iter(["-".as_ref(), argument.as_os_str()]);
    }
}
