//! The passes that exist only because TensorFlow's own tests name them.

use crate::lift::LIFT_SPOTS;
use crate::simplify::PREPARE_LIFTING;
use tfmill_rewrite::{AnyPass, INLINE, Pass, Pipeline, choices, options};
use tfmill_tf_to_hlo::{TO_STABLEHLO, make_main};

/// `tfmill opt` takes these, but no list of passes shows them.
pub static FIXTURES: &[&dyn AnyPass] = &[&FROM_TF, &LIFT_WITH_SPECS];

static FROM_TF: Pass = Pass::pipeline(
    "stablehlo-test-tf-to-stablehlo",
    "Turns tf ops into the StableHLO that the quantizer starts from",
    |_| {
        Pipeline::of(&[&INLINE])
            .then_with(&TO_STABLEHLO, |it| it.skip_partitioned_calls = true)
            .then(&[&PREPARE_LIFTING, &MAKE_MAIN])
    },
);

static MAKE_MAIN: Pass =
    Pass::on_module("stablehlo-make-main", "Names the entry point", |ir, _, _| {
        make_main(ir);
        Ok(())
    });

#[derive(Clone, Copy)]
enum Specs {
    Empty,
    NoDots,
    All,
    Products,
}

choices!(Specs {
    "empty" => Empty,
    "disable-all-dot-general" => NoDots,
    "static-range-ptq-to-all" => All,
    "static-range-ptq-to-compute-heavy" => Products,
});

options! {
    struct SpecsOptions {
        /// Which spots get which method
        quantization_specs: Specs = Specs::Empty,
    }
}

static LIFT_WITH_SPECS: Pass<SpecsOptions> = Pass::pipeline(
    "stablehlo-test-lift-quantizable-spots-as-functions-with-quantization-specs",
    "Lifts spots with one of a few choices of methods",
    |options| {
        Pipeline::default().then_with(&LIFT_SPOTS, |it| match options.quantization_specs {
            Specs::Empty => {}
            Specs::NoDots => {
                (it.method, it.spots) = ("no_quantization { }".into(), vec!["dot_general".into()]);
            }
            Specs::All => it.method = "static_range_ptq { }".into(),
            Specs::Products => it.for_layers(),
        })
    },
);
