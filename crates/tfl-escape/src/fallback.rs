//! `quant-raise-flex-fallback`: hands TensorFlow the ops that are not to be quantized, so that the
//! builtins of a model are those that will compute in integers.

use crate::{FLEX, custom_op, options};
use tfmill_ir::{Attr, Builder, Ir, Op, Result, Traits, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Run, choices, rules};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tf::signature_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Default,
    LegacyInteger,
}

choices!(Mode { "DEFAULT" => Default, "LEGACY_INTEGER" => LegacyInteger });

tfmill_rewrite::options! {
    pub struct FallbackOptions {
        /// DEFAULT keeps layers; LEGACY_INTEGER also the ops that the first integer kernels cover
        mode: Mode = Mode::Default,
    }
}

pub static FLEX_FALLBACK: Pass<FallbackOptions> = Pass::on_functions(
    "quant-raise-flex-fallback",
    "Turns the TensorFlow ops that are not to be quantized into Select TF ops",
    fall_back,
);

/// On an op that stays because it will fuse into a layer.
const FUSES: &str = "no_fallback";

const LAYERS: &[&str] = &["Conv2D", "Conv2DBackpropInput", "DepthwiseConv2dNative", "MatMul"];
const AROUND_LAYERS: &[&str] = &["BiasAdd", "Const", "Identity", "Relu", "Relu6"];
#[rustfmt::skip]
const FIRST_INTEGER_KERNELS: &[&str] = &[
    "Abs", "Add", "AddV2", "ArgMax", "AvgPool", "BatchToSpaceND", "ConcatV2", "Equal", "ExpandDims",
    "Gather", "GatherV2", "Greater", "GreaterEqual", "LeakyRelu", "Less", "LessEqual", "LogSoftmax",
    "Max", "MaxPool", "Maximum", "Mean", "Min", "Minimum", "Mul", "NotEqual", "Pack", "Pad", "PadV2",
    "Reshape", "ResizeBilinear", "ResizeNearestNeighbor", "Shape", "Sigmoid", "Slice", "Softmax",
    "SpaceToBatchND", "SpaceToDepth", "Split", "SplitV", "Squeeze", "StridedSlice", "Sub", "Sum",
    "Tanh", "Transpose", "Unpack",
];

fn fall_back(ir: &mut Ir, function: Op, run: &mut Run<FallbackOptions>) -> Result {
    // Nothing can fold through a Select TF op.
    Greedy::new(&[rules!["tf.Identity" => constant_itself]]).run(ir, function)?;
    let is_legacy = run.options.mode == Mode::LegacyInteger;
    for op in ir.descendants(function) {
        for part in fused_with_layer(ir, op).unwrap_or_default() {
            ir.set_attr(part, FUSES, Attr::Unit);
        }
    }
    for op in ir.descendants(function) {
        let Some(name) = ir.name(op).strip_prefix("tf.") else { continue };
        if is_legacy && FIRST_INTEGER_KERNELS.contains(&name) {
            continue;
        }
        let is_kept = ir.remove_attr(op, FUSES).is_some()
            || LAYERS.contains(&name)
            || AROUND_LAYERS.contains(&name)
            || FakeQuant::OPS.contains(&ir.name(op));
        if !is_kept && is_plain_node(ir, op) {
            let (operands, types) = (ir.operands(op).to_vec(), ir.result_types(op));
            let (code, node) = (format!("{FLEX}{name}"), options::of_unnamed_node(ir, op)?);
            let results = custom_op(&mut Builder::before(ir, op), &code, node, &operands, &types);
            ir.replace(op, &results);
        }
    }
    Ok(())
}

/// A Select TF op cannot reach the functions of a model.
fn is_plain_node(ir: &Ir, op: Op) -> bool {
    signature_of(ir, op).is_some()
        && ir.regions(op).is_empty()
        && !ir.has(op, Traits::TERMINATOR)
        && ir.symbol_uses(op).is_empty()
}

fn constant_itself(rw: &mut Rewriter, op: Op) -> Option<Value> {
    rw.operand(op, 0).filter(|&input| rw.constant_attr(input).is_some())
}

/// Whether `value` comes from a layer, perhaps by way of its bias.
fn is_from_layer(ir: &Ir, value: Value) -> bool {
    let is_layer = |op: Op| LAYERS.contains(&ir.name(op).trim_start_matches("tf."));
    let before_bias = |op: Op| {
        require!(ir.is(op, "tf.BiasAdd") || ir.flag(op, FUSES));
        ir.defining_op(ir.operand(op, 0)?)
    };
    ir.defining_op(value).is_some_and(|op| is_layer(before_bias(op).unwrap_or(op)))
}

/// The ops that end in `op` and are a layer's bias, or its clamp to the range from -1 to 1.
fn fused_with_layer(ir: &Ir, op: Op) -> Option<Vec<Op>> {
    let [input, constant] = ir.inputs(op)?;
    let bounded = |op: Op| {
        let [input, bound] = ir.inputs(op)?;
        let end =
            [("tf.Maximum", -1.0), ("tf.Minimum", 1.0)].into_iter().find(|it| ir.is(op, it.0))?;
        (ir.const_splat(bound)? == end.1).then_some(input)
    };
    if matches!(ir.name(op), "tf.Add" | "tf.AddV2" | "tf.Sub") {
        return (ir.const_tensor(constant)?.rank() <= 1 && is_from_layer(ir, input))
            .then(|| vec![op]);
    }
    let other = ir.defining_op(bounded(op)?).filter(|&other| ir.name(other) != ir.name(op))?;
    is_from_layer(ir, bounded(other)?).then(|| vec![other, op])
}
