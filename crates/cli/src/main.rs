//! The `tfmill` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let status = tfmill_cli::main(std::env::args_os().skip(1).collect());
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // An ordinary exit has the allocator give its memory back piece by piece first.
    signal_hook::low_level::exit(status.into())
}
