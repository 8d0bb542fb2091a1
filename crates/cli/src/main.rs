//! The `tfmill` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tfmill_cli::main(std::env::args_os().skip(1).collect()).into()
}
