//! What LiteRT's GPU delegate claims. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, Target, is_constant, kernel};
use tfmill_ir::{Ir, Op};
use tfmill_kernels::shape;
use tfmill_tfl::MirrorMode;
use tfmill_tfl::element::*;

/// It computes on quantized values as floats.
const REAL: Elements = F32 | F16 | Q8;

/// Older delegates lack these, so another form is taken where there is one.
const RECENT: [&str; 8] = [
    "tfl.add_n",
    "tfl.ceil",
    "tfl.dynamic_update_slice",
    "tfl.gather",
    "tfl.gelu",
    "tfl.reduce_any",
    "tfl.reverse_v2",
    "tfl.sign",
];

pub static GPU: Target = Target {
    name: "gpu",
    title: "the GPU delegate",
    falls_back: true,
    limits: &[FIXED_SIZES, MaxRank(4)],
    avoids: |ir, op, _| RECENT.contains(&ir.name(op)),
    kernels: &[
        kernel("conv_2d depthwise_conv_2d", REAL, &[Constant(2), MaxVersion(6)]),
        kernel("transpose_conv", REAL, &[Constant(0), Constant(3), MaxVersion(3)]),
        kernel("fully_connected", REAL, &[COMPUTED_INPUT, Constant(2), MaxVersion(9)]),
        kernel("batch_matmul lstm average_pool_2d max_pool_2d", REAL, &[]),
        kernel("add mul", REAL, &[ONE_SIDE_BROADCASTS]),
        kernel("sub div floor_div floor_mod maximum minimum pow squared_difference", REAL, &[]),
        kernel("equal not_equal greater greater_equal less less_equal", REAL | I32, &[]),
        kernel("logical_and logical_not logical_or", BOOL, &[]),
        kernel("reduce_all reduce_any", BOOL, &[Constant(1)]),
        kernel("atan2 ceil gelu round sign", REAL, &[]),
        kernel("add_n", REAL, &[Holds(|ir, op| ir.operands(op).len() == 2, "adds only two")]),
        kernel("gather", REAL, &[Operand(1, I32), LIST_OF_INDICES]),
        kernel("embedding_lookup", REAL | I32, &[]),
        kernel("dynamic_update_slice", REAL, &[Operand(2, I32)]),
        kernel("reverse_v2 topk_v2", REAL, &[Constant(1)]),
        kernel("abs cos elu exp floor log logistic neg rsqrt sin sqrt square tanh", REAL, &[]),
        kernel("hard_swish leaky_relu prelu relu relu6 relu_n1_to_1", REAL, &[]),
        kernel("softmax", REAL, &[Holds(|ir, op| ir.get(op, "beta") == Some(1f32), "has no beta")]),
        kernel("mean sum reduce_max reduce_min reduce_prod cumsum", REAL, &[Constant(1)]),
        kernel("select_v2", REAL, &[SELECTS_WHOLE]),
        kernel("cast", F32 | F16 | I32 | BOOL, &[CASTS]),
        kernel("one_hot", F32, &[Operand(0, I32), ONE_INDEX_EACH]),
        kernel("quantize densify", REAL, &[]),
        kernel("dequantize", REAL, &[MaxVersion(3)]),
        kernel(
            "reshape transpose tile resize_bilinear resize_nearest_neighbor",
            REAL,
            &[Constant(1)],
        ),
        kernel("concatenation pack split split_v depth_to_space space_to_depth", REAL, &[]),
        kernel("slice", REAL, &[MinRank(3), Constant(1), Constant(2)]),
        kernel("strided_slice", REAL, &[MinRank(3), Constant(1), Constant(2), KEEPS_AXES]),
        kernel("pad", REAL, &[MinRank(3), Constant(1)]),
        kernel("padv2", F32, &[MinRank(3), Constant(1), Constant(2)]),
        kernel("mirror_pad", REAL, &[MinRank(3), Constant(1), REFLECTS]),
    ],
};

const COMPUTED_INPUT: Limit = Holds(
    |ir, op| !ir.operand(op, 0).is_some_and(|input| is_constant(ir, input)),
    "takes no constant as its input",
);

const ONE_SIDE_BROADCASTS: Limit = Holds(
    |ir, op| {
        let result = ir.result_type(op).and_then(|ty| ty.num_elements());
        ir.operands(op).iter().any(|&operand| ir.ty(operand).num_elements() == result)
    },
    "broadcasts only one of its operands",
);

const SELECTS_WHOLE: Limit = Holds(
    |ir, op| {
        let result = ir.result_type(op).and_then(|ty| ty.shape());
        let mut choices = ir.operands(op).iter().skip(1).map(|&choice| ir.shape(choice));
        choices.all(|sizes| sizes == result || matches!(sizes, Some([] | [1])))
    },
    "broadcasts only scalars in it",
);

const CASTS: Limit = Holds(
    |ir, op| {
        let ends: Vec<_> = crate::table::tensors(ir, op).map(classify).collect();
        matches!(ends[..], [BOOL, F32 | F16] | [F32 | F16, BOOL] | [F32 | I32, F32 | I32])
    },
    "lacks it for this pair of types",
);

const ONE_INDEX_EACH: Limit = Holds(has_one_index_each, "takes one index for each of the batch");

const LIST_OF_INDICES: Limit = Holds(
    |ir, op| ir.operand(op, 1).and_then(|indices| ir.rank(indices)) == Some(1),
    "takes its indices only as a vector",
);

const KEEPS_AXES: Limit = Holds(
    |ir, op| {
        let masks = ["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
        masks.iter().all(|mask| ir.get(op, mask) == Some(0))
    },
    "cannot add, drop or skip axes in it",
);

const REFLECTS: Limit =
    Holds(|ir, op| ir.get(op, "mode") == Some(MirrorMode::Reflect), "has it only as REFLECT");

fn has_one_index_each(ir: &Ir, op: Op) -> bool {
    let sizes = ir.operand(op, 0).and_then(|indices| ir.shape(indices)?.get(1..));
    ir.get(op, "axis") == Some(-1) && sizes.is_some_and(|sizes| shape::product(sizes) == 1)
}
