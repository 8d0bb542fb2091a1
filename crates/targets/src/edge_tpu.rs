//! What the Edge TPU compiler maps. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, NO_ACTIVATION, Target, is_constant, kernel, ops, weights};
use tfmill_ir::{Ir, Op, Value};
use tfmill_kernels::shape;
use tfmill_tfl::element::Q8;
use tfmill_tfl::inspect::{is_stored, real_constant};
use tfmill_tfl::{Prelu, data, field};

pub static EDGE_TPU: Target = Target {
    name: "edgetpu",
    title: "the Edge TPU",
    falls_back: true,
    limits: &[FIXED_SIZES, THREE_AXES],
    avoids: |_, _, _| false,
    kernels: &[
        kernel(
            ops![Conv2d],
            Q8,
            &[Constant("filter"), Constant("bias"), EVEN_DILATION, MaxVersion(5)],
        ),
        kernel(
            ops![DepthwiseConv2d],
            Q8,
            &[Constant("filter"), Constant("bias"), EVEN_DILATION, MaxVersion(6)],
        ),
        kernel(ops![TransposeConv], Q8, &[Constant("weights"), NO_ACTIVATION]),
        kernel(ops![FullyConnected], Q8, &[Constant("bias"), ONE_ROW, ONE_SCALE]),
        kernel(ops![UnidirectionalSequenceLstm], Q8, &[]),
        kernel(ops![AveragePool2d MaxPool2d], Q8, &[NO_ACTIVATION]),
        kernel(ops![Add Sub Mul Maximum Minimum SquaredDifference], Q8, &[]),
        kernel(ops![L2Normalization Logistic Relu Relu6 ReluN1To1 Rsqrt Tanh], Q8, &[]),
        kernel(ops![Prelu], Q8, &[SLOPE_PER_CHANNEL]),
        kernel(ops![Softmax], Q8, &[SHORT_ROWS]),
        kernel(ops![Mean], Q8, &[KEEPS_BATCH, CHANNELS_IN_FOURS]),
        kernel(ops![Sum ReduceMax ReduceMin Pack Pad Split], Q8, &[KEEPS_BATCH]),
        kernel(ops![Concatenation], Q8, &[NO_ACTIVATION, ONLY_ZEROS_ARE_CONSTANT]),
        kernel(ops![Quantize Reshape ExpandDims SpaceToDepth Transpose], Q8, &[]),
        kernel(ops![ResizeBilinear ResizeNearestNeighbor], Q8, &[Constant("size")]),
        kernel(ops![Slice], Q8, &[Constant("begin"), Constant("size")]),
        // It has SQUEEZE and STRIDED_SLICE only where RESHAPE and SLICE do the same.
    ],
};

const THREE_AXES: Limit = Holds(
    |ir, op| {
        let values = ir.operands(op).iter().chain(ir.results(op));
        let mut shapes = values.filter(|&&it| !is_constant(ir, it)).filter_map(|&it| ir.shape(it));
        shapes.all(|sizes| sizes.iter().rev().skip(3).all(|&size| size == 1))
    },
    "takes sizes above 1 only in the last three axes",
);

const EVEN_DILATION: Limit = Holds(
    |ir, op| {
        ir.get::<i32>(op, field!(Conv2d.dilation_h_factor))
            == ir.get(op, field!(Conv2d.dilation_w_factor))
    },
    "needs the same dilation along both axes",
);

const ONE_ROW: Limit = Holds(
    |ir, op| ir.result_type(op).is_some_and(|ty| ty.num_elements() == ty.dim(-1)),
    "has it only for one row",
);

const ONE_SCALE: Limit = Holds(
    |ir, op| !weights(ir, op).is_some_and(|weights| tfmill_tfl::is_per_axis(ir.ty(weights))),
    "has it only for weights with one scale",
);

const SLOPE_PER_CHANNEL: Limit = Holds(
    |ir, op| {
        let slopes = ir.view(op).and_then(|Prelu { alpha, .. }| ir.shape(alpha));
        slopes.is_some_and(|sizes| sizes.iter().rev().skip(1).all(|&size| size == 1))
    },
    "takes one slope for each channel at most",
);

const SHORT_ROWS: Limit = Holds(
    |ir, op| ir.result_type(op).and_then(|ty| ty.dim(-1)) <= Some(16_000),
    "has it for at most 16,000 classes",
);

const KEEPS_BATCH: Limit = Holds(
    |ir, op| {
        let batch = |value: Value| ir.ty(value).dim(0).filter(|_| ir.rank(value) > Some(1));
        let before = data(ir, op).and_then(batch);
        before.is_none() || before == ir.result_type(op).and_then(|ty| ty.dim(0))
    },
    "cannot apply it along the batch",
);

const CHANNELS_IN_FOURS: Limit = Holds(
    |ir, op| reduced_channels(ir, op).is_none_or(|channels| channels % 4 == 0),
    "averages channels only in multiples of 4",
);

const ONLY_ZEROS_ARE_CONSTANT: Limit = Holds(
    |ir, op| {
        let parts = ir.operands(op);
        parts.iter().all(|&part| !is_stored(ir, part) || (parts.len() == 2 && is_zero(ir, part)))
    },
    "joins no constant but zeros, and those to one tensor",
);

fn reduced_channels(ir: &Ir, op: Op) -> Option<i64> {
    let [input, axes] = ir.inputs(op)?;
    let sizes = ir.shape(input)?;
    let axes = shape::axes(&ir.const_ints(axes)?, sizes.len()).ok()?;
    sizes.last().copied().filter(|&size| size > 1 && axes.contains(&(sizes.len() - 1)))
}

fn is_zero(ir: &Ir, constant: Value) -> bool {
    let numbers = real_constant(ir, constant);
    numbers.and_then(|numbers| numbers.as_splat()).is_some_and(|number| number.is(0.0))
}
