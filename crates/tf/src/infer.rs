//! The result types of `tf` ops. Ops with regions or callees are left to `tf-shape-inference`.

mod array;
mod list;
mod math;
mod nn;
mod sparse;
mod xla;

use tfmill_ir::{Query, Type};
use tfmill_kernels::Error;
use tfmill_kernels::shape::OPEN;

use crate::node::{Known, Node, Shape, Stuck, known};
use crate::signature::{self, ArgType, Trait};

pub(crate) use array::strided_slice_of;

/// The `infer` hook of every `tf` op.
pub fn infer(query: &Query) -> Option<Vec<Type>> {
    let node = Node(query);
    result_types(node).or_else(|_| all(node, Err(Stuck::Unknown))).ok()
}

/// Why the op is sure to fail on operands of these shapes and values, if it is.
pub fn misfit(query: &Query) -> Option<Error> {
    match result_types(Node(query)) {
        Err(Stuck::Invalid(error)) => Some(error),
        _ => None,
    }
}

fn result_types(n: Node) -> Known<Vec<Type>> {
    match n.name() {
        "Const" => {
            let ty = known(n.0.ir.attr(n.0.op, "value").and_then(|value| value.ty()))?;
            Ok(vec![ty.with_element(n.0.result_type(0).unwrap_or(ty).element())])
        }
        "Identity"
        | "IdentityN"
        | "StopGradient"
        | "PreventGradient"
        | "Snapshot"
        | "Cast"
        | "ZerosLike"
        | "XlaOptimizationBarrier"
        | "TPUReplicatedOutput"
        | "XlaSharding"
        | "GuaranteeConst"
        | "DeepCopy"
        | "_EagerConst"
        | "DebugIdentityV2" => passed_through(n),
        "TPUReplicatedInput" | "AddN" if n.ty(0)?.dialect_name().is_some() => {
            let same = (0..n.operand_count()).all(|operand| n.0.ty(operand) == n.0.ty(0));
            known(same.then_some(vec![n.ty(0)?]))
        }
        "ReadVariableOp" => Ok(vec![n.held(0)?]),

        "ShapeN" => each(n, (0..n.operand_count()).map(|operand| array::shape_of(n.ty(operand)?))),
        "SplitV" => each(n, array::split_v(n)?.into_iter().map(Ok)),
        "DynamicPartition" => all(n, Ok([&[OPEN], n.after(0, n.shape(1)?.len())?].concat())),
        "ConcatOffset" | "XlaVariadicSort" | "XlaKeyValueSort" => {
            let first = usize::from(n.name() == "ConcatOffset");
            each(n, (first..first + n.result_count()).map(|operand| n.like(operand)))
        }
        "Unique" => each(n, [Ok(vec![OPEN]), n.ranked(0, 1)]),
        "UniqueWithCounts" => each(n, [Ok(vec![OPEN]), n.ranked(0, 1), Ok(vec![OPEN])]),
        "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" | "_FusedBatchNormEx" => {
            each(n, nn::batch_norm(n))
        }
        "SoftmaxCrossEntropyWithLogits" | "SparseSoftmaxCrossEntropyWithLogits" => {
            let [batch, classes] = nn::cross_entropy(n)?;
            each(n, [Ok(vec![batch]), Ok(vec![batch, classes])])
        }
        "NonMaxSuppressionV4" => each(n, [nn::selected_boxes(n), Ok(vec![])]),
        "NonMaxSuppressionV5" => {
            each(n, [nn::selected_boxes(n), nn::selected_boxes(n), Ok(vec![])])
        }
        "CombinedNonMaxSuppression" => each(n, nn::combined_boxes(n)?),
        "QuantizeV2" => each(n, (0..3).map(|operand| n.like(operand))),
        "FakeQuantWithMinMaxVarsGradient" | "FakeQuantWithMinMaxVarsPerChannelGradient" => {
            each(n, (1..4).map(|operand| n.like(operand)))
        }
        "Qr" => each(n, math::qr(n)?),
        "RaggedRange" | "ListDiff" | "BroadcastGradientArgs" => all(n, Ok(vec![OPEN])),
        "SparseReshape"
        | "SparseReorder"
        | "SparseFillEmptyRows"
        | "CTCGreedyDecoder"
        | "RaggedTensorToSparse" => each(n, sparse::coordinates_and_more(n)?.into_iter().map(Ok)),
        "RaggedGather" => each(n, sparse::ragged_gather(n)),
        "FusedBatchNormGrad" | "FusedBatchNormGradV2" | "FusedBatchNormGradV3" => {
            each(n, [n.like(1), n.like(2), n.like(2)])
        }
        "StatelessRandomGetKeyCounter" => each(n, [Ok(vec![1]), Ok(vec![2])]),
        "StatelessRandomGetKeyCounterAlg" => each(n, [Ok(vec![1]), Ok(vec![2]), Ok(vec![])]),
        "XlaBroadcastHelper" => each(n, [0, 1].map(|operand| xla::aligned(n, operand))),
        "XlaRngBitGenerator" => each(n, [n.like(1), n.sizes(2)]),
        "TensorArrayV3" => each(n, [Ok(vec![2]), Ok(vec![])]),
        name if name.contains("TensorList") => list::result_types(n),
        _ => all(n, common_shape(n)),
    }
}

/// The shape of ops whose results all have the same one.
fn common_shape(n: Node) -> Shape {
    match n.name() {
        "Reshape" => array::reshape(n),
        "Transpose" | "ConjugateTranspose" => array::transpose(n),
        "ExpandDims" => array::expand_dims(n),
        "Squeeze" => array::squeeze(n),
        "Shape" => array::shape_of(n.ty(0)?),
        "VariableShape" => array::shape_of(n.held(0)?),
        "Bitcast" => array::bitcast(n),
        "EnsureShape" => array::ensure_shape(n),
        "BroadcastTo" => array::broadcast_to(n),
        "BroadcastArgs" => array::broadcast_args(n),
        "Pack" => array::pack(n),
        "Unpack" => array::unpack(n),
        "Concat" => array::concat(n, 1..n.operand_count(), 0),
        "ConcatV2" => array::concat(n, 0..n.last_operand()?, n.last_operand()?),
        "Split" => array::split(n),
        "Slice" => array::slice(n),
        "StridedSlice" => array::strided_slice(n),
        "Tile" => array::tile(n),
        "Pad" | "PadV2" | "MirrorPad" => array::pad(n),
        "Gather" | "GatherV2" | "ResourceGather" => array::gather(n),
        "GatherNd" | "ResourceGatherNd" => array::gather_nd(n),
        "OneHot" => array::one_hot(n),
        "DynamicStitch" | "ParallelDynamicStitch" => array::dynamic_stitch(n),
        "Where" => Ok(vec![OPEN, n.shape(0).map_or(OPEN, |shape| shape.len() as i64)]),
        "SpaceToBatch" | "SpaceToBatchND" | "BatchToSpace" | "BatchToSpaceND" => {
            array::batch_blocks(n)
        }

        "Sum" | "Prod" | "Mean" | "Min" | "Max" | "All" | "Any" | "EuclideanNorm"
        | "ReduceJoin" => math::reduce(n, n.flag("keep_dims")),
        "ArgMax" | "ArgMin" => math::reduce(n, false),
        "MatMul" | "_FusedMatMul" | "SparseMatMul" => math::matmul(n),
        "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => math::batch_matmul(n),
        "Einsum" | "XlaEinsum" => math::einsum(n),
        "Equal" | "NotEqual" => math::equal(n),
        "Xlog1py" | "Betainc" => math::broadcast(n),
        "AddN" | "AccumulateNV2" | "ApproximateEqual" | "TPUReplicatedInput" => {
            math::merge(n, 0..n.operand_count())
        }
        "Select" => math::merge(n, 1..3),
        "Range" => math::range(n),
        "LinSpace" => Ok(vec![n.size(2)]),
        "TopKV2" => Ok([n.split_last::<1>(0)?.0, &[n.size(1)]].concat()),
        "SegmentSum" | "SegmentProd" | "SegmentMean" | "SegmentMin" | "SegmentMax" => {
            math::segments(n, 1)
        }
        "SparseSegmentSum" | "SparseSegmentMean" | "SparseSegmentSqrtN" => math::segments(n, 2),
        "UnsortedSegmentSum"
        | "UnsortedSegmentProd"
        | "UnsortedSegmentMin"
        | "UnsortedSegmentMax"
        | "SegmentSumV2"
        | "SegmentProdV2"
        | "SegmentMinV2"
        | "SegmentMaxV2" => Ok([&[n.size(2)], n.after(0, n.shape(1)?.len())?].concat()),
        "SparseSegmentSumWithNumSegments"
        | "SparseSegmentMeanWithNumSegments"
        | "SparseSegmentSqrtNWithNumSegments" => Ok([&[n.size(3)], n.after(0, 1)?].concat()),
        "Bincount" => Ok(vec![n.size(1)]),
        "DenseBincount" => Ok([n.split_last::<1>(0)?.0, &[n.size(1)]].concat()),
        "HistogramFixedWidth" => Ok(vec![n.size(2)]),
        "InTopK" | "InTopKV2" => n.ranked(1, 1),
        "Diag" => Ok(n.shape(0)?.repeat(2)),
        "DiagPart" => Ok(n.shape(0)?[..n.shape(0)?.len() / 2].to_vec()),
        "MatrixDiag" | "MatrixDiagV2" | "MatrixDiagV3" => math::matrix_diag(n),
        "MatrixDiagPart" | "MatrixDiagPartV2" | "MatrixDiagPartV3" => math::matrix_diag_part(n),
        "MatrixDeterminant" | "LogMatrixDeterminant" => Ok(n.split_last::<2>(0)?.0.to_vec()),
        "RaggedTensorToTensor" => sparse::padded(n),
        "SparseTensorDenseMatMul" => {
            Ok(vec![OPEN, n.ranked(3, 2)?[usize::from(!n.flag("adjoint_b"))]])
        }
        "MatrixSolve" | "MatrixTriangularSolve" => math::solve(n),
        "RFFT" | "IRFFT" => math::real_fft(n, 1),
        "RFFT2D" | "IRFFT2D" => math::real_fft(n, 2),
        "RFFT3D" | "IRFFT3D" => math::real_fft(n, 3),

        "Conv2D" | "DepthwiseConv2dNative" | "_FusedConv2D" | "FusedConv2DBiasActivation" => {
            nn::convolution(n, 2)
        }
        "Conv3D" => nn::convolution(n, 3),
        "Conv" => nn::convolution(n, n.after(1, 2)?.len()),
        "Conv2DBackpropInput" | "DepthwiseConv2dNativeBackpropInput" => nn::convolution_input(n, 4),
        "Conv3DBackpropInputV2" => nn::convolution_input(n, 5),
        "MaxPool" | "AvgPool" | "MaxPool3D" | "AvgPool3D" | "MaxPoolWithArgmax" | "MaxPoolV2" => {
            nn::pool(n)
        }
        "Dilation2D" => nn::dilation(n),
        "ExtractImagePatches" | "ExtractVolumePatches" => nn::patches(n),
        "SpaceToDepth" | "DepthToSpace" => nn::depth_blocks(n),
        "BiasAdd" | "BiasAddV1" => nn::bias_add(n),
        "BiasAddGrad" => nn::bias_gradient(n),
        "ResizeBilinear"
        | "ResizeNearestNeighbor"
        | "ResizeBicubic"
        | "ResizeArea"
        | "ScaleAndTranslate" => nn::resize(n, 0, 1),
        "ImageProjectiveTransformV2" | "ImageProjectiveTransformV3" => nn::resize(n, 0, 2),
        "ResizeNearestNeighborGrad" => nn::resize(n, 0, 1),
        "CropAndResize" => nn::resize(n, 1, 3),
        "NonMaxSuppression" | "NonMaxSuppressionV2" | "NonMaxSuppressionV3" => Ok(vec![OPEN]),
        "AudioSpectrogram" => nn::spectrogram(n),
        "Mfcc" => Ok([&n.dims::<3>(0)?[..2], &[n.attr("dct_coefficient_count")?]].concat()),
        "Multinomial" | "StatelessMultinomial" => Ok(vec![n.dims::<2>(0)?[0], n.size(1)]),

        "XlaConv" | "XlaConvV2" => xla::convolution(n),
        "XlaDot" | "XlaDotV2" => xla::dot(n),
        "XlaGather" => xla::gather(n),
        "AllToAll" => xla::all_to_all(n),
        "XlaReduceScatter" => xla::reduce_scatter(n),
        "XlaPad" => xla::pad(n),
        "XlaReduceWindow" => xla::reduce_window(n),
        "XlaReduce" | "XlaVariadicReduce" | "XlaVariadicReduceV2" => xla::reduce(n),
        "XlaSetDynamicDimensionSize" | "XlaRemoveDynamicDimensionSize" => xla::open_size(n),

        "Placeholder"
        | "PlaceholderWithDefault"
        | "Variable"
        | "VariableV2"
        | "FakeParam"
        | "InfeedDequeue"
        | "XlaRecv"
        | "XlaRecvFromHost" => n.shape_attr("shape"),
        "LookupTableFind" | "LookupTableFindV2" if n.shape(2)?.is_empty() => n.like(1),

        "Rank"
        | "Size"
        | "L2Loss"
        | "ToBool"
        | "VarHandleOp"
        | "VarIsInitializedOp"
        | "HashTableV2"
        | "MutableHashTableV2"
        | "MutableHashTableOfTensorsV2"
        | "MutableDenseHashTableV2"
        | "LookupTableSize"
        | "LookupTableSizeV2"
        | "StatelessRandomGetAlg"
        | "StringFormat"
        | "TensorArraySizeV3"
        | "TensorArrayWriteV3"
        | "TensorArrayScatterV3"
        | "TensorArraySplitV3"
        | "OptionalFromValue"
        | "OptionalHasValue"
        | "OptionalNone"
        | "XlaReplicaId"
        | "Timestamp"
        | "DeviceIndex"
        | "ReadFile"
        | "ShardedFilename" => Ok(vec![]),

        "Fill"
        | "Empty"
        | "StridedSliceGrad"
        | "AvgPoolGrad"
        | "AvgPool3DGrad"
        | "RandomUniform"
        | "RandomUniformInt"
        | "RandomStandardNormal"
        | "TruncatedNormal"
        | "ParameterizedTruncatedNormal"
        | "StatelessRandomNormal"
        | "StatelessRandomNormalV2"
        | "StatelessRandomUniform"
        | "StatelessRandomUniformV2"
        | "StatelessRandomUniformInt"
        | "StatelessRandomUniformIntV2"
        | "StatelessRandomUniformFullInt"
        | "StatelessRandomUniformFullIntV2"
        | "StatelessTruncatedNormal"
        | "StatelessTruncatedNormalV2"
        | "StatelessRandomGammaV2"
        | "StatelessRandomPoisson"
        | "StatelessRandomBinomial"
        | "StatelessParameterizedTruncatedNormal" => n.sizes(0),
        "SparseToDense"
        | "Conv2DBackpropFilter"
        | "Conv3DBackpropFilterV2"
        | "DepthwiseConv2dNativeBackpropFilter" => n.sizes(1),
        "ScatterNd"
        | "XlaDynamicSlice"
        | "StatefulStandardNormalV2"
        | "StatefulTruncatedNormal"
        | "StatefulUniform"
        | "StatefulUniformInt"
        | "StatefulUniformFullInt" => n.sizes(2),

        "Cumsum"
        | "Cumprod"
        | "CumulativeLogsumexp"
        | "ClipByValue"
        | "Reverse"
        | "ReverseV2"
        | "ReverseSequence"
        | "Roll"
        | "InvertPermutation"
        | "LRN"
        | "LRNGrad"
        | "Erfinv"
        | "Ndtri"
        | "FFT"
        | "FFT2D"
        | "FFT3D"
        | "IFFT"
        | "IFFT2D"
        | "IFFT3D"
        | "Cholesky"
        | "MatrixInverse"
        | "MatrixBandPart"
        | "MatrixSetDiag"
        | "MatrixSetDiagV2"
        | "MatrixSetDiagV3"
        | "TensorScatterAdd"
        | "TensorScatterSub"
        | "TensorScatterMin"
        | "TensorScatterMax"
        | "TensorScatterUpdate"
        | "TensorStridedSliceUpdate"
        | "InplaceAdd"
        | "InplaceSub"
        | "InplaceUpdate"
        | "FakeQuantWithMinMaxVars"
        | "FakeQuantWithMinMaxVarsPerChannel"
        | "QuantizeAndDequantizeV2"
        | "QuantizeAndDequantizeV3"
        | "QuantizeAndDequantizeV4"
        | "Dequantize"
        | "UniformQuantize"
        | "UniformDequantize"
        | "UniformRequantize"
        | "UniformQuantizedClipByValue"
        | "AdjustContrastv2"
        | "AdjustHue"
        | "AdjustSaturation"
        | "RGBToHSV"
        | "HSVToRGB"
        | "BatchNormWithGlobalNormalization"
        | "MaxPoolGrad"
        | "MaxPoolGradV2"
        | "MaxPool3DGrad"
        | "Conv2DBackpropInputV2"
        | "Print"
        | "CrossReplicaSum"
        | "CollectivePermute"
        | "CollectiveReduceV2"
        | "StringToHashBucket"
        | "StringToHashBucketFast"
        | "StringToHashBucketStrong"
        | "StringToNumber"
        | "StringLower"
        | "StringUpper"
        | "StringLength"
        | "StaticRegexReplace"
        | "RegexReplace"
        | "RegexFullMatch"
        | "XlaDynamicUpdateSlice"
        | "XlaScatter"
        | "XlaSelectAndScatter"
        | "XlaSort"
        | "XlaAllReduce"
        | "XlaReducePrecision"
        | "XlaSetBound"
        | "XlaClusterOutput"
        | "SetStaticDimensionBounds" => n.like(0),
        "LowerBound"
        | "UpperBound"
        | "ResizeBilinearGrad"
        | "Conv2DBackpropFilterV2"
        | "Assign" => n.like(1),

        name => match known(signature::lookup(name))? {
            it if it.has(Trait::Broadcastable) => math::broadcast(n),
            it if it.has(Trait::SameType) || it.has(Trait::SameShape) => {
                math::merge(n, 0..n.operand_count())
            }
            _ => Err(Stuck::Unknown),
        },
    }
}

/// The types of results that are their operands, which hand on what a resource or variant holds.
fn passed_through(n: Node) -> Known<Vec<Type>> {
    let count = if n.result_count() == 0 { n.operand_count() } else { n.result_count() };
    let result = |index: usize| {
        let ty = n.ty(index.min(n.last_operand()?))?;
        let element = n.0.result_type(index).unwrap_or(ty).element();
        Ok(ty.with_element(element.refine(ty.element()).unwrap_or(element)))
    };
    (0..count).map(result).collect()
}

/// The element type of each result: the one that it has, or for an op that is being built, the
/// one that its signature implies.
fn elements(n: Node) -> Known<Vec<Type>> {
    let Query { ir, op, .. } = *n.0;
    if n.result_count() > 0 {
        return Ok(ir.results(op).iter().map(|&result| ir.element(result)).collect());
    }
    let signature = known(signature::lookup(n.name()))?;
    let of_attr = |attr: &'static str| {
        let input = signature.inputs.iter().position(|input| input.ty == ArgType::Attr(attr));
        let operand = input.and_then(|input| Some(ir.operand_ranges(op)?.get(input)?.start));
        operand.and_then(|operand| n.0.element(operand)).or_else(|| ir.get(op, attr))
    };
    let element = |output: &signature::Arg| match output.ty {
        _ if output.is_list() => None,
        ArgType::Fixed(ty) => crate::data_type::from_number(ty as i32),
        ArgType::Attr(attr) => of_attr(attr),
        ArgType::ListAttr(_) => None,
    };
    known(signature.outputs.iter().map(element).collect())
}

fn typed(shape: &Shape, element: Type) -> Type {
    Type::shaped(shape.as_deref().ok(), element)
}

/// Gives every result the one shape.
fn all(n: Node, shape: Shape) -> Known<Vec<Type>> {
    if let Err(Stuck::Invalid(error)) = shape {
        return Err(error.into());
    }
    Ok(elements(n)?.into_iter().map(|element| typed(&shape, element)).collect())
}

/// Gives each result its shape. Those past the last stay unknown.
fn each(n: Node, shapes: impl IntoIterator<Item = Shape>) -> Known<Vec<Type>> {
    let mut shapes = shapes.into_iter();
    let result = |element| match shapes.next().unwrap_or(Err(Stuck::Unknown)) {
        Err(Stuck::Invalid(error)) => Err(error.into()),
        shape => Ok(typed(&shape, element)),
    };
    elements(n)?.into_iter().map(result).collect()
}
