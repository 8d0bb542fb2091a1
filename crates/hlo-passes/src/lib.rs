//! Internal to tfmill: building `stablehlo` ops, and passes that stay within `stablehlo` or `mhlo`.

/// As [`tfmill_tf::formulas`], for the ops with these names in `stablehlo` and `mhlo`.
macro_rules! simplifications {
    ($($root:literal => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[concat!("stablehlo.", $root), concat!("mhlo.", $root)],
            apply: |rw, op| $crate::expand(rw, op, |site| Some(tfmill_tf::expr::Results::values($rule(site)?))),
        }),*]
    };
}

mod batch_norm;
pub mod build;
mod casts;
mod constants;
mod convolutions;
pub mod normalize;
mod optimize;
mod splats;
pub mod windows;

pub use batch_norm::UNFUSE_BATCH_NORM;

use tfmill_ir::{Ir, Op, Value};
use tfmill_rewrite::{AnyPass, Outcome};
use tfmill_tf::expr::{Draft, Expr, Site};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &UNFUSE_BATCH_NORM,
    &batch_norm::UNFUSE_MHLO_BATCH_NORM,
    &casts::RECONCILE_CASTS,
    &constants::FOLD_BROADCASTS,
    &constants::FUSE_CONVOLUTION,
    &constants::FUSE_MHLO_CONVOLUTION,
    &normalize::NORMALIZE,
    &optimize::OPTIMIZE,
    &splats::UNFOLD_SPLATS,
    &windows::COMMUTE_TRANSPOSES,
];

/// Describes the op of `site` anew on other operands, as a `stablehlo` op.
fn restated<'g>(site: Site<'g>, operands: &[Expr]) -> Draft<'g> {
    let (name, attrs) = site.read(|ir, op| (tfmill_hlo::mnemonic(ir, op), ir.attrs(op).clone()));
    build::op(site.graph, name, operands).attrs(attrs).regions_of(site.op)
}

/// The op called `name` that makes `x`.
fn source<'g>(x: Expr<'g>, name: &str) -> Option<Site<'g>> {
    x.producer().filter(|site| site.read(|ir, op| tfmill_hlo::is(ir, op, name)))
}

/// The op called `name` that makes `x` for its only user.
fn sole_source<'g>(x: Expr<'g>, name: &str) -> Option<Site<'g>> {
    source(x, name).filter(|_| x.has_one_use())
}

/// Rules build `stablehlo` ops, which then take the dialect of the op that they replace.
fn expand(ir: &mut Ir, op: Op, rule: fn(Site) -> Option<Vec<Value>>) -> Option<Outcome> {
    let first_new = ir.op_capacity();
    let outcome = tfmill_tf::expr::expand(ir, op, rule)?;
    adopt_dialect(ir, op, first_new);
    Some(outcome)
}

/// Gives the dialect of `op` to the ops before it that have been made since `first_new`.
fn adopt_dialect(ir: &mut Ir, op: Op, first_new: usize) {
    let dialect = ir.dialect_name(op);
    let earlier = std::iter::successors(ir.previous(op), |&it| ir.previous(it));
    for made in earlier.take_while(|it| it.index() >= first_new).collect::<Vec<_>>() {
        tfmill_hlo::change_dialect(ir, made, dialect);
    }
}
