//! One libFuzzer binary for all targets, which `fuzz/run` drives.
#![no_main]

mod mutate;
mod seeds;
mod targets;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::path::Path;
use std::sync::LazyLock;
use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TFMILL_FUZZ").expect("TFMILL_FUZZ names the target");
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn sow() {
    let Some(corpus) = std::env::var_os("TFMILL_SEEDS") else { return };
    if !Path::new(&corpus).join("seed-0").exists() {
        for (index, seed) in (TARGET.seeds)().iter().enumerate() {
            std::fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

fuzz_target!(init: sow(), |data: &[u8]| {
    let _ = (TARGET.read)(data);
});

fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    let mutant = seed.is_multiple_of(2).then(|| mutate::mutant(&data[..size], seed.into()));
    match mutant.filter(|mutant| mutant.len() <= room) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => fuzzer_mutate(data, size, room),
    }
});
