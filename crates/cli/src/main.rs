//! The `tfmill` command.

fn main() -> std::process::ExitCode {
    tfmill_cli::main(std::env::args_os().skip(1).collect()).into()
}
