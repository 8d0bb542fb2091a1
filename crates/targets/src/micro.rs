//! TFLite Micro's reference kernels. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, Floats, Target, kernel, ops, tensors};
use tfmill_ir::{Ir, Op, Type, View};
use tfmill_tfl::element::*;
use tfmill_tfl::inspect::is_linear;
use tfmill_tfl::{
    BroadcastTo, Concatenation, FullyConnected, Softmax, SpaceToBatchNd, StridedSlice, Transpose,
    UnidirectionalSequenceLstm, While, data, field,
};

const REAL8: Elements = F32 | QI8;
const REAL: Elements = REAL8 | QI16;
const MOVED8: Elements = F32 | INT8;
const MOVED: Elements = MOVED8 | INT16;
const STORED: Elements = MOVED | UINT8 | INDEX | U32 | BOOL;

pub const MOST_CONCATENATED: usize = 10;

pub static MICRO: Target = Target {
    name: "micro",
    title: "TFLite Micro",
    falls_back: false,
    limits: &[FIXED_SIZES, NOTHING_EMPTY],
    avoids,
    kernels: &[
        kernel(ops![Conv2d DepthwiseConv2d], REAL, &[NOT_HYBRID]),
        kernel(
            ops![FullyConnected],
            REAL,
            &[NOT_HYBRID, Operand("filter", REAL8 | QI4), KEEPS_STORAGE, ONE_NARROW_SCALE],
        ),
        kernel(ops![TransposeConv], REAL, &[NOT_HYBRID]),
        kernel(ops![BatchMatMul], REAL, &[NOT_HYBRID, KEEPS_STORAGE]),
        kernel(ops![Svdf], REAL8, &[NOT_HYBRID]),
        kernel(ops![UnidirectionalSequenceLstm], REAL, &[NOT_HYBRID, MinRank(3), PLAIN_LSTM]),
        kernel(ops![AveragePool2d MaxPool2d Mean Sum], REAL, &[]),
        kernel(ops![ReduceMax ReduceMin], MOVED8, &[]),
        kernel(ops![ArgMax ArgMin], MOVED8, &[Operand("dim", I32), Gives(I32)]),
        kernel(ops![ReduceAll LogicalAnd LogicalOr LogicalNot], BOOL, &[]),
        kernel(ops![L2Pool2d Cumsum AddN FloorDiv FloorMod], F32, &[]),
        kernel(ops![Ceil Cos Exp Floor Log Neg Round Sin Sqrt Square], F32, &[]),
        kernel(ops![Abs LeakyRelu Logistic Relu Tanh], REAL, &[]),
        kernel(ops![Softmax], REAL, &[COARSE_ENOUGH]),
        kernel(ops![Elu HardSwish L2Normalization LogSoftmax Prelu Rsqrt], REAL8, &[]),
        kernel(ops![Relu6], REAL, &[KEEPS_GRID]),
        kernel(ops![Add], REAL | I32, &[CLAMPS_NO_INTEGERS, SCALES_DOWN]),
        kernel(ops![Sub], REAL | I32, &[SCALES_DOWN]),
        kernel(ops![Mul], REAL | I32, &[]),
        kernel(ops![Div SquaredDifference], REAL8 | I32, &[]),
        kernel(ops![Maximum Minimum], MOVED | INDEX, &[]),
        kernel(ops![Equal NotEqual], REAL8 | INDEX | BOOL, &[FINE_ENOUGH]),
        kernel(ops![Greater GreaterEqual Less LessEqual], REAL8 | INDEX, &[FINE_ENOUGH]),
        kernel(ops![SelectV2], MOVED, &[]),
        kernel(ops![ZerosLike], F32 | INDEX, &[]),
        kernel(
            ops![Cast],
            F32 | I8 | I16 | I32 | U32 | BOOL,
            &[Gives(F32 | I8 | I16 | I32 | U32 | BOOL)],
        ),
        kernel(ops![Quantize], F32 | QUANTIZED, &[REQUANTIZES]),
        kernel(ops![Dequantize], QUANTIZED, &[Holds(has_one_scale, "has it only for one scale")]),
        kernel(ops![Reshape Squeeze Shape ReverseV2], STORED, &[]),
        kernel(ops![BroadcastArgs], INDEX, &[]),
        kernel(ops![BroadcastTo], STORED, &[Constant("shape"), MaxRank(5)]),
        kernel(ops![ExpandDims], MOVED, &[Constant("dim"), Operand("dim", I32)]),
        kernel(ops![Transpose], MOVED, &[Constant("perm"), MaxRank(5), COUNTS_AXES_FORWARD]),
        kernel(ops![Concatenation], MOVED | INDEX | BOOL, &[MaxRank(6), FEW_PARTS]),
        kernel(ops![Pack], MOVED | INDEX, &[]),
        kernel(ops![Unpack DynamicUpdateSlice], MOVED | I32, &[]),
        kernel(ops![Split SplitV], MOVED | I32, &[Constant("split_dim")]),
        kernel(ops![Slice], MOVED | I32 | BOOL, &[]),
        kernel(
            ops![StridedSlice],
            MOVED | I32 | BOOL,
            &[Constant("begin"), Constant("end"), Constant("strides"), MaxRank(4), NAMES_EACH_AXIS],
        ),
        kernel(ops![Pad PadV2], MOVED | I32, &[Constant("padding"), Operand("padding", I32)]),
        kernel(ops![MirrorPad BatchToSpaceNd DepthToSpace SpaceToDepth], MOVED8, &[]),
        kernel(ops![SpaceToBatchNd], MOVED8, &[PADS_WITH_ZEROS]),
        kernel(ops![Gather GatherNd], MOVED8, &[Operand("indices", I32)]),
        kernel(ops![EmbeddingLookup], MOVED8, &[KEEPS_STORAGE]),
        kernel(ops![Fill], MOVED8 | I32, &[Constant("dims")]),
        kernel(ops![ResizeBilinear], REAL8, &[Constant("size")]),
        kernel(ops![ResizeNearestNeighbor], REAL, &[Constant("size")]),
        kernel(ops![If While CallOnce VarHandle ReadVariable], ANY, &[]),
        // IF, once its branches are functions.
        kernel(&["tf.If"], ANY, &[]),
        kernel(ops![AssignVariable], STORED, &[]),
        kernel(ops![Custom], ANY, &[Holds(is_not_flex, "cannot run Select TF ops")]),
    ],
};

fn avoids(ir: &Ir, op: Op, floats: Floats) -> bool {
    match ir.name(op) {
        // Vela leaves it on the CPU.
        BroadcastTo::NAME => true,
        // On integers it may round one step away from LiteRT's kernel, which a recurrence would
        // amplify. Convolutions agree to the bit.
        FullyConnected::NAME if floats == Floats::ToBeQuantized => {
            ir.ancestors(op).any(|outer| ir.is(outer, While::NAME))
        }
        _ => false,
    }
}

const NOTHING_EMPTY: Limit = Holds(
    |ir, op| {
        let data = data(ir, op).map(|value| ir.ty(value));
        let parts = ir.operand_types(op).into_iter().filter(|_| ir.is(op, Concatenation::NAME));
        let mut types = ir.result_types(op).into_iter().chain(data).chain(parts);
        types.all(|ty| ty.num_elements() != Some(0))
    },
    "takes no empty tensor",
);

// The kernels abort on multipliers that their fixed-point arithmetic cannot hold.
const SCALES_DOWN: Limit = Holds(
    |ir, op| {
        let is_wide = ir.result_type(op).is_some_and(|ty| is_in(ty, QI16));
        let room = f64::from(if is_wide { 1 << 14 } else { 1 << 19 }) * 0.999;
        match scales(ir, op)[..] {
            [lhs, rhs, result] => lhs.max(rhs) < room * result,
            _ => true,
        }
    },
    "cannot give a result so much finer than its operands",
);
const FINE_ENOUGH: Limit = Holds(
    |ir, op| scales(ir, op).iter().all(|&scale| (scale as f32) < 1.0),
    "compares only at scales below 1",
);
const COARSE_ENOUGH: Limit = Holds(
    |ir, op| {
        let beta = ir.view(op).map_or(1.0, |Softmax { beta, .. }| f64::from(beta));
        scales(ir, op).first().is_none_or(|scale| scale * beta * f64::from(1 << 25) > 1.0)
    },
    "cannot take so fine a scale in it",
);

const NOT_HYBRID: Limit = Holds(
    |ir, op| {
        let is_float = |ty: Option<Type>| ty.is_some_and(Type::is_float);
        !is_float(ir.result_type(op)) || tensors(ir, op).all(|ty| ty.quant().is_none())
    },
    "has no kernel for integer weights on float inputs",
);

/// The kernel would take the first scale for all channels.
const ONE_NARROW_SCALE: Limit = Holds(
    |ir, op| !tensors(ir, op).any(|ty| is_in(ty, QI4) && tfmill_tfl::is_per_axis(ty)),
    "takes 4-bit weights in it only with one scale",
);

const KEEPS_STORAGE: Limit = Holds(
    |ir, op| {
        let input = data(ir, op).map(|value| classify(ir.ty(value)));
        input == ir.result_type(op).map(classify)
    },
    "gives only the type that it takes",
);

const PLAIN_LSTM: Limit = Holds(
    |ir, op| ir.view(op).is_some_and(is_plain_lstm),
    "has it only with four gates, and without peepholes, projection or normalization",
);

/// The kernel ignores the scale of its result.
const KEEPS_GRID: Limit = Holds(
    |ir, op| data(ir, op).map(|input| ir.ty(input)) == ir.result_type(op),
    "cannot change the scale in it",
);

/// The kernel ignores the activation.
const CLAMPS_NO_INTEGERS: Limit = Holds(
    |ir, op| is_linear(ir, op) || !ir.result_type(op).is_some_and(|ty| is_in(ty, I32)),
    "cannot fuse an activation into it for i32",
);

/// The kernel pads with the integer 0, not with the zero point.
const PADS_WITH_ZEROS: Limit = Holds(
    |ir, op| {
        ir.result_type(op).is_some_and(|ty| ty.quant().is_none())
            || ir.view(op).and_then(|SpaceToBatchNd { paddings, .. }| ir.const_splat(paddings))
                == Some(0.0)
    },
    "cannot pad quantized values in it",
);

const REQUANTIZES: Limit = Holds(
    |ir, op| {
        let ends: Vec<_> = tensors(ir, op).map(classify).collect();
        matches!(ends[..], [F32 | QI8 | QI16, QI8 | QI16] | [QU8, QI8] | [QI8, QU8])
            && has_one_scale(ir, op)
    },
    "lacks it for this pair of types",
);

const FEW_PARTS: Limit =
    Holds(|ir, op| ir.operands(op).len() <= MOST_CONCATENATED, "joins at most 10 tensors");

const COUNTS_AXES_FORWARD: Limit = Holds(
    |ir, op| {
        let order = ir.view(op).and_then(|Transpose { perm, .. }| ir.const_ints(perm));
        order.is_some_and(|order| order.iter().all(|&axis| axis >= 0))
    },
    "takes no negative axis in it",
);

const NAMES_EACH_AXIS: Limit = Holds(
    |ir, op| {
        ir.view(op).is_some_and(|slice: StridedSlice| {
            ir.ty(slice.begin).dim(0) == ir.rank(slice.input).map(|rank| rank as i64)
                && slice.ellipsis_mask | slice.new_axis_mask == 0
        })
    },
    "needs one entry in it for each axis",
);

/// Of the quantized operands, then of the results.
fn scales(ir: &Ir, op: Op) -> Vec<f64> {
    tensors(ir, op).filter_map(|ty| Some(ty.quant()?.grids().first()?.0)).collect()
}

fn has_one_scale(ir: &Ir, op: Op) -> bool {
    !tensors(ir, op).any(tfmill_tfl::is_per_axis)
}

fn is_not_flex(ir: &Ir, op: Op) -> bool {
    !ir.str_attr(op, field!(Custom.custom_code)).is_some_and(|code| code.starts_with("Flex"))
}

fn is_plain_lstm(lstm: UnidirectionalSequenceLstm) -> bool {
    let extras = [
        lstm.cell_to_input_weights,
        lstm.cell_to_forget_weights,
        lstm.cell_to_output_weights,
        lstm.projection_weights,
        lstm.projection_bias,
        lstm.input_layer_norm_coefficients,
        lstm.forget_layer_norm_coefficients,
        lstm.cell_layer_norm_coefficients,
        lstm.output_layer_norm_coefficients,
    ];
    lstm.input_to_input_weights.is_some() && extras.iter().all(Option::is_none)
}
