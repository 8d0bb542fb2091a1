//! What LiteRT's GPU delegate claims. docs/targets.md says where each fact comes from.

use crate::table::Limit::{self, *};
use crate::table::{FIXED_SIZES, Target, is_constant, kernel, ops};
use tfmill_ir::{Ir, Name, Op};
use tfmill_kernels::shape;
use tfmill_tfl::element::*;
use tfmill_tfl::{Gather, MirrorMode, MirrorPad, OneHot, SelectV2, Softmax, StridedSlice, data};

/// It computes on quantized values as floats.
const REAL: Elements = F32 | F16 | Q8;

/// Older delegates lack these, so another form is taken where there is one.
const RECENT: &[Name] = ops![AddN Ceil DynamicUpdateSlice Gather Gelu ReduceAny ReverseV2 Sign];

pub static GPU: Target = Target {
    name: "gpu",
    title: "the GPU delegate",
    falls_back: true,
    limits: &[FIXED_SIZES, MaxRank(4)],
    avoids: |ir, op, _| RECENT.contains(&ir.name(op)),
    kernels: &[
        kernel(ops![Conv2d DepthwiseConv2d], REAL, &[Constant("bias"), MaxVersion(6)]),
        kernel(
            ops![TransposeConv],
            REAL,
            &[Constant("output_shape"), Constant("bias"), MaxVersion(3)],
        ),
        kernel(ops![FullyConnected], REAL, &[COMPUTED_INPUT, Constant("bias"), MaxVersion(9)]),
        kernel(ops![BatchMatMul Lstm AveragePool2d MaxPool2d], REAL, &[]),
        kernel(ops![Add Mul], REAL, &[ONE_SIDE_BROADCASTS]),
        kernel(ops![Sub Div FloorDiv FloorMod Maximum Minimum Pow SquaredDifference], REAL, &[]),
        kernel(ops![Equal NotEqual Greater GreaterEqual Less LessEqual], REAL | I32, &[]),
        kernel(ops![LogicalAnd LogicalNot LogicalOr], BOOL, &[]),
        kernel(ops![ReduceAll ReduceAny], BOOL, &[Constant("reduction_indices")]),
        kernel(ops![Atan2 Ceil Gelu Round Sign], REAL, &[]),
        kernel(ops![AddN], REAL, &[Holds(|ir, op| ir.operands(op).len() == 2, "adds only two")]),
        kernel(ops![Gather], REAL, &[Operand("indices", I32), LIST_OF_INDICES]),
        kernel(ops![EmbeddingLookup], REAL | I32, &[]),
        kernel(ops![DynamicUpdateSlice], REAL, &[Operand("start_indices", I32)]),
        kernel(ops![ReverseV2], REAL, &[Constant("axis")]),
        kernel(ops![TopKV2], REAL, &[Constant("k")]),
        kernel(ops![Abs Cos Elu Exp Floor Log Logistic Neg Rsqrt Sin Sqrt Square Tanh], REAL, &[]),
        kernel(ops![HardSwish LeakyRelu Prelu Relu Relu6 ReluN1To1], REAL, &[]),
        kernel(ops![Softmax], REAL, &[NO_BETA]),
        kernel(ops![Mean Cumsum], REAL, &[Constant("axis")]),
        kernel(ops![Sum ReduceMax ReduceMin ReduceProd], REAL, &[Constant("axes")]),
        kernel(ops![SelectV2], REAL, &[SELECTS_WHOLE]),
        kernel(ops![Cast], F32 | F16 | I32 | BOOL, &[CASTS]),
        kernel(ops![OneHot], F32, &[Operand("indices", I32), ONE_INDEX_EACH]),
        kernel(ops![Quantize Densify], REAL, &[]),
        kernel(ops![Dequantize], REAL, &[MaxVersion(3)]),
        kernel(ops![Reshape], REAL, &[Constant("shape")]),
        kernel(ops![Transpose], REAL, &[Constant("perm")]),
        kernel(ops![Tile], REAL, &[Constant("multiples")]),
        kernel(ops![ResizeBilinear ResizeNearestNeighbor], REAL, &[Constant("size")]),
        kernel(ops![Concatenation Pack Split SplitV DepthToSpace SpaceToDepth], REAL, &[]),
        kernel(ops![Slice], REAL, &[MinRank(3), Constant("begin"), Constant("size")]),
        kernel(
            ops![StridedSlice],
            REAL,
            &[MinRank(3), Constant("begin"), Constant("end"), KEEPS_AXES],
        ),
        kernel(ops![Pad], REAL, &[MinRank(3), Constant("padding")]),
        kernel(ops![PadV2], F32, &[MinRank(3), Constant("padding"), Constant("constant_values")]),
        kernel(ops![MirrorPad], REAL, &[MinRank(3), Constant("pad"), REFLECTS]),
    ],
};

const NO_BETA: Limit =
    Holds(|ir, op| ir.view(op).is_some_and(|Softmax { beta, .. }| beta == 1.0), "has no beta");

const COMPUTED_INPUT: Limit = Holds(
    |ir, op| !data(ir, op).is_some_and(|input| is_constant(ir, input)),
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
        let fits = |sizes| sizes == result || matches!(sizes, Some([] | [1]));
        ir.view(op).is_some_and(|SelectV2 { x, y, .. }| fits(ir.shape(x)) && fits(ir.shape(y)))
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
    |ir, op| ir.view(op).and_then(|Gather { indices, .. }| ir.rank(indices)) == Some(1),
    "takes its indices only as a vector",
);

const KEEPS_AXES: Limit = Holds(
    |ir, op| {
        ir.view(op).is_some_and(|slice: StridedSlice| {
            slice.ellipsis_mask | slice.new_axis_mask | slice.shrink_axis_mask == 0
        })
    },
    "cannot add, drop or skip axes in it",
);

const REFLECTS: Limit = Holds(
    |ir, op| ir.view(op).is_some_and(|MirrorPad { mode, .. }| mode == MirrorMode::Reflect),
    "has it only as REFLECT",
);

fn has_one_index_each(ir: &Ir, op: Op) -> bool {
    let Some(OneHot { indices, axis, .. }) = ir.view(op) else { return false };
    let sizes = ir.shape(indices).and_then(|sizes| sizes.get(1..));
    axis == -1 && sizes.is_some_and(|sizes| shape::product(sizes) == 1)
}
