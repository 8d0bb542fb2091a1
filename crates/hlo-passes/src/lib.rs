//! Internal to tfmill: building `stablehlo` ops, and passes that stay within `stablehlo` or `mhlo`.

/// As [`tfmill_tf::formulas`], for the ops with these names in `stablehlo` and `mhlo`.
macro_rules! simplifications {
    ($($root:literal => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[concat!("stablehlo.", $root), concat!("mhlo.", $root)],
            apply: |rw, op| $crate::expand(rw, op, |site| Some(vec![$rule(site)?.value])),
        }),*]
    };
}

mod batch_norm;
pub mod build;
mod casts;
mod optimize;
mod splats;

pub use batch_norm::UNFUSE_BATCH_NORM;

use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::{AnyPass, Outcome};
use tfmill_tf::expr::Site;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &UNFUSE_BATCH_NORM,
    &batch_norm::UNFUSE_MHLO_BATCH_NORM,
    &casts::RECONCILE_CASTS,
    &optimize::OPTIMIZE,
    &splats::UNFOLD_SPLATS,
];

/// Rules build `stablehlo` ops, which then take the dialect of the op that they replace.
fn expand(ir: &mut Ir, op: Op, rule: fn(Site) -> Option<Vec<Value>>) -> Option<Outcome> {
    let (first_new, dialect) = (ir.op_capacity(), ir.dialect_name(op));
    let outcome = tfmill_tf::expr::expand(ir, op, rule)?;
    let earlier = std::iter::successors(ir.previous(op), |&it| ir.previous(it));
    for made in earlier.take_while(|it| it.index() >= first_new).collect::<Vec<_>>() {
        tfmill_hlo::change_dialect(ir, made, dialect);
    }
    Some(outcome)
}
