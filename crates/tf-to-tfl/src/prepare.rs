//! `tfl-prepare-tf`: brings TensorFlow ops into the forms that builtins have.

mod batch_norm;
mod forms;
pub(crate) mod slices;
mod transposes;
mod xla;

use crate::legalize::convolution;
use tfmill_ir::{Op, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, PassOption, Rewriter, Rule, rules};

pub static PREPARE_TF: Pass = Pass::on_any_op(
    "tfl-prepare-tf",
    "Removes pass-through ops, expands batch norm, and lowers planar convolutions",
    |ir, root, run| {
        let halves = if run.options.flag("allow-bf16-and-f16-type-legalization")? { HALF_CONVOLUTIONS } else { &[] };
        Greedy { top_down: true, ..Greedy::new(&[RULES, &[halves]].concat()) }.run(ir, root)
    },
)
.options(&[PassOption::new("allow-bf16-and-f16-type-legalization", "false", "Lower 16-bit float convolutions too")]);

pub(crate) static RULES: &[&[Rule]] = &[
    PASS_THROUGH,
    batch_norm::RULES,
    forms::RULES,
    slices::RULES,
    transposes::RULES,
    xla::RULES,
    rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => |rw, op| convolve(rw, op, &[Type::F32])],
];

static HALF_CONVOLUTIONS: &[Rule] =
    rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => |rw, op| convolve(rw, op, &[Type::F16, Type::BF16])];

/// These only matter to gradients, devices or a person who is debugging.
static PASS_THROUGH: &[Rule] = rules![
    "tf.Identity" | "tf.IdentityN" | "tf.Snapshot" | "tf.StopGradient" | "tf.PreventGradient"
        | "tf.PlaceholderWithDefault" | "tf.GuaranteeConst" | "tf.DeepCopy" | "tf.XlaSharding"
        | "tf.XlaOptimizationBarrier" | "tf.CheckNumerics" | "tf.CheckNumericsV2" | "tf.Print"
        | "tf.DebugIdentity" | "tf.DebugIdentityV2" | "tf.DebugGradientIdentity" => forward_alike,
    "tf.NoOp" | "tf.PrintV2" => |_, _| Some(Vec::new()),
];

fn convolve(rw: &mut Rewriter, op: Op, elements: &[Type]) -> Option<Value> {
    require!(elements.contains(&rw.root_type().element()) && convolution::has_known_channels(rw, op));
    convolution::conv_2d(rw, op)
}

/// An op that changes what is known of a shape stays until shapes are inferred.
fn forward_alike(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    forward(rw, op).filter(|operands| rw.types(operands) == rw.result_types(op))
}

/// The leading operands, one for each result.
pub(crate) fn forward(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    Some(rw.operands(op).get(..rw.results(op).len())?.to_vec())
}

/// The ops that [`forward`] stands for.
pub(crate) fn is_pass_through(name: &str) -> bool {
    name == "tf.EnsureShape" || PASS_THROUGH[0].roots.contains(&name)
}
