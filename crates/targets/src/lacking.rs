//! The builtins that a target is known to lack. A new builtin must enter a target's table or one of
//! these lists, so that none is missing by an oversight.

use crate::table::{Limit, ops};
use crate::{EDGE_TPU, GPU, MICRO, TARGETS, Target};
use tfmill_ir::Name;
use tfmill_tfl::specs;

const EVERYWHERE: &[Name] = ops![
    BasicLstm BidirectionalSequenceLstm BidirectionalSequenceRnn Bitcast BitwiseXor Bucketize
    ComplexAbs Conv3d Conv3dTranspose Dilate FakeQuant Hashtable HashtableFind HashtableImport
    HashtableSize Imag LocalResponseNormalization MatrixDiag MatrixSetDiag Multinomial
    NonMaxSuppressionV4 NonMaxSuppressionV5 RandomStandardNormal RandomUniform Range RankOf Real
    Relu0To1 ReverseSequence Rfft2d RightShift Rnn ScatterNd SegmentSum Select SparseToDense
    UnidirectionalSequenceRnn Unique UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd
    UnsortedSegmentSum Where
];

const ON_MICRO: &[Name] = ops![
    Atan2 Densify Gelu Lstm OneHot Pow ReduceAny ReduceProd ReluN1To1 Sign Tile TopKV2
];

const ON_EDGE_TPU: &[Name] = ops![
    Abs AddN ArgMax ArgMin AssignVariable Atan2 BatchMatMul BatchToSpaceNd BroadcastArgs BroadcastTo
    CallOnce Cast Ceil Cos Cumsum Custom Densify DepthToSpace Dequantize Div DynamicUpdateSlice Elu
    EmbeddingLookup Equal Exp Fill Floor FloorDiv FloorMod Gather GatherNd Gelu Greater GreaterEqual
    HardSwish If L2Pool2d LeakyRelu Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr
    Lstm MirrorPad Neg NotEqual OneHot PadV2 Pow ReadVariable ReduceAll ReduceAny ReduceProd
    ReverseV2 Round SelectV2 Shape Sign Sin SpaceToBatchNd SplitV Sqrt Square Squeeze StridedSlice
    Svdf Tile TopKV2 Unpack VarHandle While ZerosLike
];

const ON_GPU: &[Name] = ops![
    ArgMax ArgMin AssignVariable BatchToSpaceNd BroadcastArgs BroadcastTo CallOnce Custom ExpandDims
    Fill GatherNd If L2Normalization L2Pool2d LogSoftmax ReadVariable Shape SpaceToBatchNd Squeeze
    Svdf UnidirectionalSequenceLstm Unpack VarHandle While ZerosLike
];

static LACKING: [(&Target, &[Name]); 3] =
    [(&MICRO, ON_MICRO), (&EDGE_TPU, ON_EDGE_TPU), (&GPU, ON_GPU)];

#[test]
fn each_target_speaks_once_of_each_builtin() {
    assert_eq!(LACKING.len(), TARGETS.len());
    for (target, lacking) in LACKING {
        for (def, _) in specs().filter(|(_, spec)| spec.builtin.is_some()) {
            let lists = target.kernels.iter().map(|it| it.ops).chain([lacking, EVERYWHERE]);
            let mentions = lists.flatten().filter(|&&name| name == def.name).count();
            assert_eq!(mentions, 1, "say once whether {} has {}", target.title, def.name);
        }
    }
}

#[test]
fn limits_name_operands_that_their_ops_have() {
    for kernel in TARGETS.iter().flat_map(|target| target.kernels) {
        for (def, _) in specs().filter(|(def, _)| kernel.ops.contains(&def.name)) {
            for limit in kernel.limits {
                if let Limit::Constant(name) | Limit::Operand(name, _) = *limit {
                    let is_known = def.operands.iter().any(|port| port.name == name);
                    assert!(is_known, "{} has no operand '{name}'", def.name);
                }
            }
        }
    }
}
