//! Ops that hand their operands on unchanged.

use tfmill_ir::{Name, Op, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};

pub static SIMPLIFY_TF: Pass = Pass::on_any_op(
    "tfl-simplify-tf",
    "Canonicalizes, and removes the ops that only pass their operands on",
    |ir, root, _| Greedy::canonical(&[RULES, WHATEVER_THE_TYPES]).run(ir, root),
);

/// These only matter to gradients, devices, or a person who is debugging.
const NAMES: &[Name] = &[
    "tf.CheckNumerics",
    "tf.CheckNumericsV2",
    "tf.DebugGradientIdentity",
    "tf.DebugIdentity",
    "tf.DebugIdentityV2",
    "tf.DeepCopy",
    "tf.EnsureShape",
    "tf.GuaranteeConst",
    "tf.Identity",
    "tf.IdentityN",
    "tf.NoOp",
    "tf.PlaceholderWithDefault",
    "tf.PreventGradient",
    "tf.Print",
    "tf.PrintV2",
    "tf.Snapshot",
    "tf.StopGradient",
    "tf.XlaOptimizationBarrier",
    "tf.XlaSharding",
];

pub(crate) static RULES: &[Rule] = &[Rule { roots: NAMES, ..rules![_ => forward_alike][0] }];
pub(crate) static WHATEVER_THE_TYPES: &[Rule] =
    &[Rule { roots: NAMES, ..rules![_ => forward_refined][0] }];

/// The leading operands, one for each result.
fn passed(rw: &Rewriter, op: Op) -> Option<Vec<Value>> {
    Some(rw.operands(op).get(..rw.results(op).len())?.to_vec())
}

fn forward_alike(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    passed(rw, op).filter(|operands| rw.types(operands) == rw.result_types(op))
}

/// What the op knew of a shape goes to the value's producer, if that is a plain op beside it.
fn forward_refined(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let operands = passed(rw, op)?;
    let refined =
        operands.iter().zip(rw.result_types(op)).map(|(&operand, ty)| rw.ty(operand).refine(ty));
    for (&operand, ty) in operands.iter().zip(refined.collect::<Option<Vec<_>>>()?) {
        if can_refine(rw, operand, op).is_some() {
            rw.set_type(operand, ty);
        }
    }
    Some(operands)
}

fn can_refine(rw: &Rewriter, value: Value, user: Op) -> Option<()> {
    let producer = rw.defining_op(value)?;
    require!(rw.block(producer) == rw.block(user) && rw.regions(producer).is_empty());
    require!(
        rw.users(value)
            .chain([producer])
            .all(|op| rw.dialect_name(op) == "tf" && rw.symbol_uses(op).is_empty())
    );
    Some(())
}
