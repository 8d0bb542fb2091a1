//! What must hold for every module, tried on seeded random ones.

mod programs;

use programs::Random;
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

/// Whether the passes ran. They may refuse a module, but must not leave one that is invalid.
fn run(module: &mut Module, passes: &str) -> bool {
    let before = module.clone();
    let Err(error) = module.run(&Pipeline::parse(passes).unwrap(), &RunOptions::default()) else {
        return true;
    };
    let is_invalid = error.to_string().contains("after the pass");
    assert!(!is_invalid, "{error}\nbefore:\n{}", before.print(&PrintOptions::default()));
    false
}

fn module(seed: u64) -> Module {
    let mut module = parse(&programs::program(seed));
    assert!(run(&mut module, FORMS[seed as usize % FORMS.len()]), "seed {seed}");
    module
}

#[test]
fn printing_and_parsing_is_the_identity() {
    for seed in 0..4 * SEEDS {
        let module = module(seed);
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
    for seed in 0..SEEDS {
        let module = module(seed);
        for pass in tfmill::passes() {
            run(&mut module.clone(), pass.name);
        }
    }
}

#[test]
fn any_order_of_passes_leaves_a_valid_module() {
    let passes = tfmill::passes();
    for seed in SEEDS..3 * SEEDS {
        let (mut module, mut random) = (module(seed), Random::new(seed));
        for _ in 0..24 {
            let mut next = module.clone();
            if run(&mut next, random.pick(&passes).name) {
                module = next;
            }
        }
    }
}
