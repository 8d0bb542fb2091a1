//! What the Edge TPU compiler maps. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, NO_ACTIVATION, Target, data, is_constant, is_stored, kernel};
use tfmill_ir::{Ir, Op, Value};
use tfmill_kernels::shape;
use tfmill_tfl::element::Q8;

pub static EDGE_TPU: Target = Target {
    name: "edgetpu",
    title: "the Edge TPU",
    falls_back: true,
    limits: &[FIXED_SIZES, THREE_AXES],
    avoids: |_, _, _| false,
    kernels: &[
        kernel("conv_2d", Q8, &[Constant(1), Constant(2), EVEN_DILATION, MaxVersion(5)]),
        kernel("depthwise_conv_2d", Q8, &[Constant(1), Constant(2), EVEN_DILATION, MaxVersion(6)]),
        kernel("transpose_conv", Q8, &[Constant(1), NO_ACTIVATION]),
        kernel("fully_connected", Q8, &[Constant(2), ONE_ROW, ONE_SCALE]),
        kernel("unidirectional_sequence_lstm", Q8, &[]),
        kernel("average_pool_2d max_pool_2d", Q8, &[NO_ACTIVATION]),
        kernel("add sub mul maximum minimum squared_difference", Q8, &[]),
        kernel("l2_normalization logistic relu relu6 relu_n1_to_1 rsqrt tanh", Q8, &[]),
        kernel("prelu", Q8, &[SLOPE_PER_CHANNEL]),
        kernel("softmax", Q8, &[SHORT_ROWS]),
        kernel("mean", Q8, &[KEEPS_BATCH, CHANNELS_IN_FOURS]),
        kernel("sum reduce_max reduce_min pack pad split", Q8, &[KEEPS_BATCH]),
        kernel("concatenation", Q8, &[NO_ACTIVATION, ONLY_ZEROS_ARE_CONSTANT]),
        kernel("quantize reshape expand_dims space_to_depth transpose", Q8, &[]),
        kernel("resize_bilinear resize_nearest_neighbor", Q8, &[Constant(1)]),
        kernel("slice", Q8, &[Constant(1), Constant(2)]),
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
    |ir, op| ir.get::<i32>(op, "dilation_h_factor") == ir.get(op, "dilation_w_factor"),
    "needs the same dilation along both axes",
);

const ONE_ROW: Limit = Holds(
    |ir, op| ir.result_type(op).is_some_and(|ty| ty.num_elements() == ty.dim(-1)),
    "has it only for one row",
);

const ONE_SCALE: Limit = Holds(
    |ir, op| !ir.operand(op, 1).is_some_and(|weights| tfmill_tfl::is_per_axis(ir.ty(weights))),
    "has it only for weights with one scale",
);

const SLOPE_PER_CHANNEL: Limit = Holds(
    |ir, op| {
        let slopes = ir.operand(op, 1).and_then(|slopes| ir.shape(slopes));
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
    let numbers = crate::emit::real_constant(ir, constant);
    numbers.and_then(|numbers| numbers.as_splat()).is_some_and(|number| number.is(0.0))
}
