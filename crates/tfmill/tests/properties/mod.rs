//! What must hold for every module, tried on seeded random ones.

mod lowered;
mod programs;

use programs::Random;
use tfmill::{ConvertOptions, Error, Format, Quantization, Target};
use tfmill::{Module, ParseOptions, Pipeline, PrintOptions, RunOptions};

const SEEDS: u64 = 8;

/// Pipelines that bring a program into the other forms that passes expect.
const FORMS: [&str; 4] = [
    "symbol-dce",
    "tf-functional-control-flow-to-regions,inline",
    "tf-region-control-flow-to-functional,tf-functional-to-executor-conversion",
    "tf-functional-to-executor-conversion,tf-executor-break-up-islands",
];

fn parse(text: &str) -> Module {
    Module::parse(text, &ParseOptions::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Whether a pass panicked, or left a module that is invalid.
fn is_our_fault(error: &Error) -> bool {
    ["internal error", "after the pass"].iter().any(|words| error.to_string().contains(words))
}

/// Whether the passes ran. They may refuse a module, but must neither panic nor leave one that is
/// invalid.
fn run(module: &mut Module, passes: &str) -> bool {
    let before = module.clone();
    let Err(error) = module.run(&Pipeline::parse(passes).unwrap(), &RunOptions::default()) else {
        return true;
    };
    assert!(!is_our_fault(&error), "{error}\nbefore:\n{}", before.print(&PrintOptions::default()));
    false
}

fn module(seed: u64) -> Module {
    let mut module = parse(&programs::program(seed));
    assert!(run(&mut module, FORMS[seed as usize % FORMS.len()]), "seed {seed}");
    module
}

/// A program in each of `tf`, `tfl` and StableHLO.
fn modules(seed: u64) -> [Module; 3] {
    let [tfl, hlo] =
        [lowered::TFL, lowered::STABLEHLO].map(|ops| parse(&lowered::program(seed, ops)));
    [module(seed), tfl, hlo]
}

fn seeded(seeds: std::ops::Range<u64>) -> impl Iterator<Item = (u64, Module)> {
    seeds.flat_map(|seed| modules(seed).map(|module| (seed, module)))
}

#[test]
fn printing_and_parsing_is_the_identity() {
    for (seed, module) in seeded(0..4 * SEEDS) {
        let mut complete = PrintOptions::default();
        complete.locations = true;
        let expected = module.print(&complete);
        for generic in [false, true] {
            let mut options = complete.clone();
            options.generic = generic;
            assert_eq!(parse(&module.print(&options)).print(&complete), expected, "seed {seed}");
        }
    }
}

#[test]
fn every_pass_leaves_a_valid_module() {
    for (_, module) in seeded(0..SEEDS) {
        let unlisted = tfmill_fixtures::PASSES.iter().map(|pass| pass.name());
        for name in tfmill::passes().iter().map(|pass| pass.name).chain(unlisted) {
            run(&mut module.clone(), name);
        }
    }
}

#[test]
fn any_order_of_passes_leaves_a_valid_module() {
    let passes = tfmill::passes();
    for (seed, mut module) in seeded(SEEDS..3 * SEEDS) {
        let mut random = Random::new(seed);
        for _ in 0..24 {
            let mut next = module.clone();
            if run(&mut next, random.pick(&passes).name) {
                module = next;
            }
        }
    }
}

#[test]
fn a_conversion_succeeds_or_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let [model, output] = ["model.mlir", "out"].map(|name| folder.path().join(name));
    let settings: [fn(&mut ConvertOptions); 5] = [
        |_| {},
        |it| it.quantize = Some(Quantization::Dynamic),
        |it| it.target = Some(Target::Micro),
        |it| it.max_runtime_version = "2.7".parse().ok(),
        |it| it.format = Format::StableHlo,
    ];
    let mut converted = 0;
    for (seed, module) in seeded(0..2 * SEEDS) {
        let (text, mut options) =
            (module.print(&PrintOptions::default()), ConvertOptions::default());
        std::fs::write(&model, &text).unwrap();
        settings[seed as usize % settings.len()](&mut options);
        match tfmill::convert(&model, &output, &options) {
            Ok(_) => converted += 1,
            Err(error) => assert!(!is_our_fault(&error), "seed {seed}: {error}\n{text}"),
        }
    }
    assert!(converted > SEEDS, "only {converted} programs converted");
}
