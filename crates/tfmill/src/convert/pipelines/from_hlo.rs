//! The way from StableHLO to builtins in two steps, under TensorFlow's names for them.

use super::litert::{has_tf_ops, optimize};
use tfmill_hlo_passes::normalize::NORMALIZE;
use tfmill_hlo_to_tf::{EXPAND_CALLS, LEGALIZE_HLO, LegalizeHloOptions};
use tfmill_rewrite::{AnyPass, Pass, Pipeline};
use tfmill_tf_to_tfl::{DECOMPOSE_TF, LEGALIZE_TF};
use tfmill_tfl_composites::LEGALIZE_CUSTOM_CALLS;
use tfmill_tfl_control::LEGALIZE_CONTROL_FLOW;

pub static PASSES: &[&dyn AnyPass] =
    &[&PREPARE, &TO_BUILTINS, &CHLO_TO_BUILTINS, &LEGALIZE_CUSTOM_CALLS];

/// Normalizing adds and drops axes by `tf` ops.
static PREPARE: Pass = Pass::pipeline(
    "prepare-hlo",
    "Brings StableHLO or MHLO into the forms that builtins have",
    |_| Pipeline::of(&[&NORMALIZE, &LEGALIZE_TF]),
);

static TO_BUILTINS: Pass<LegalizeHloOptions> = Pass::pipeline(
    "tfl-legalize-hlo",
    "Lowers StableHLO, MHLO and CHLO to builtins, by way of tf ops",
    to_builtins,
);

static CHLO_TO_BUILTINS: Pass<LegalizeHloOptions> = Pass::pipeline(
    "tfl-legalize-chlo",
    "As tfl-legalize-hlo, and also for the CHLO ops that calls stand for",
    |options| Pipeline::of(&[&EXPAND_CALLS]).followed_by(to_builtins(options)),
);

/// Ops that map one to one stay as they map. A formula is looked for before it is spelled out.
fn to_builtins(options: &LegalizeHloOptions) -> Pipeline {
    let the_rest = optimize().then(&[&DECOMPOSE_TF]).followed_by(optimize());
    Pipeline::of(&[&LEGALIZE_CUSTOM_CALLS])
        .then_with(&LEGALIZE_HLO, |it| *it = options.clone())
        .then(&[&LEGALIZE_TF, &LEGALIZE_CONTROL_FLOW])
        .followed_by(the_rest.only_if(has_tf_ops))
}
