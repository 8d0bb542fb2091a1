//! The `tfmill` command.

mod convert;
mod execute;
mod opt;
mod terminal;
mod translate;

use clap::{CommandFactory, Parser};
use std::ffi::OsString;
use std::process::ExitCode;
use terminal::Failure;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Room for the deepest nesting that the readers accept. It is only reserved, not touched.
const STACK_BYTES: usize = 256 << 20;

/// TensorFlow's graph compiler without TensorFlow.
#[derive(Parser)]
#[command(name = "tfmill", version)]
enum Command {
    /// Convert a SavedModel or GraphDef to .tflite
    Convert(convert::Args),
    /// Run a model on the arrays of an .npz file
    Run(execute::RunArgs),
    /// Compare a converted model with its original
    Verify(execute::VerifyArgs),
    /// Run passes over MLIR text
    Opt(opt::Args),
    /// Import to MLIR, or export from it, without optimizing
    Translate(Box<translate::Args>),
}

fn main() -> ExitCode {
    let outcome = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    };
    outcome.map_or_else(Failure::exit, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Failure> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let subcommand =
        arguments.get(1).and_then(|name| name.to_str()).unwrap_or_default().to_string();
    if matches!(subcommand.as_str(), "opt" | "translate") {
        arguments.iter_mut().skip(2).for_each(double_the_dash);
    }
    let mut passes = Vec::new();
    if let Some(command) = Command::command().find_subcommand("opt").filter(|_| subcommand == "opt")
    {
        passes = opt::take_pass_flags(&mut arguments, command);
    }
    match Command::parse_from(arguments) {
        Command::Convert(args) => convert::run(args),
        Command::Run(args) => execute::run(&args),
        Command::Verify(args) => execute::verify(args),
        Command::Opt(args) => opt::run(&args, &passes),
        Command::Translate(args) => translate::run(&args),
    }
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
