//! Which kernel runs which op. A kernel declines operands that it does not take.

mod elementwise;
mod images;
mod indexing;
pub mod integer;
mod layers;
mod normalize;
mod rearrange;
mod recurrent;
mod signal;

use crate::node::Node;
use tfmill_ir::{DType, Tensor};
use tfmill_tensor::BinaryOp;
use tfmill_vector_kernels::Fold;

pub fn run(n: &Node) -> Option<Vec<Tensor>> {
    match n.name() {
        "tfl.topk_v2" | "tf.TopKV2" => indexing::top_k(n),
        "tfl.unique" | "tf.Unique" => indexing::unique(n),
        "tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => normalize::batch(n),
        "tfl.non_max_suppression_v4" | "tfl.non_max_suppression_v5" => images::suppress(n),
        _ => Some(vec![single(n)?]),
    }
}

fn single(n: &Node) -> Option<Tensor> {
    match n.name() {
        "tfl.conv_2d" | "tfl.conv_3d" | "tf.Conv2D" | "tf.Conv3D" => layers::convolution(n),
        "tfl.depthwise_conv_2d" | "tf.DepthwiseConv2dNative" => layers::depthwise(n),
        "tfl.transpose_conv" | "tfl.conv_3d_transpose" => layers::transposed(n),
        "tf.Conv2DBackpropInput" | "tf.Conv3DBackpropInputV2" => layers::transposed(n),
        "tfl.fully_connected" => layers::dense(n),
        "tfl.batch_matmul" | "tf.MatMul" => layers::matmul(n),
        "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => layers::matmul(n),
        "tfl.max_pool_2d" | "tf.MaxPool" | "tf.MaxPool3D" => layers::pool(n, Fold::Max),
        "tfl.average_pool_2d" | "tf.AvgPool" | "tf.AvgPool3D" => layers::pool(n, Fold::Mean),
        "tfl.unidirectional_sequence_lstm" => recurrent::lstm(n),
        "tfl.sum" | "tf.Sum" => normalize::reduce(n, Fold::Sum),
        "tfl.mean" | "tf.Mean" => normalize::reduce(n, Fold::Mean),
        "tfl.reduce_max" | "tf.Max" => normalize::reduce(n, Fold::Max),
        "tfl.softmax" | "tf.Softmax" => normalize::softmax(n, false),
        "tfl.log_softmax" | "tf.LogSoftmax" => normalize::softmax(n, true),
        "tfl.l2_normalization" => normalize::l2(n),
        "tfl.local_response_normalization" | "tf.LRN" => normalize::local_response(n),
        "tfl.resize_bilinear" | "tf.ResizeBilinear" => images::resize(n, true),
        "tfl.resize_nearest_neighbor" | "tf.ResizeNearestNeighbor" => images::resize(n, false),
        "tfl.space_to_depth" | "tf.SpaceToDepth" => rearrange::space_to_depth(n),
        "tfl.depth_to_space" | "tf.DepthToSpace" => rearrange::depth_to_space(n),
        "tfl.space_to_batch_nd" | "tf.SpaceToBatchND" => rearrange::space_to_batch(n),
        "tfl.batch_to_space_nd" | "tf.BatchToSpaceND" => rearrange::batch_to_space(n),
        "tfl.dilate" => rearrange::dilate(n),
        "tfl.dynamic_update_slice" | "tf.XlaDynamicUpdateSlice" => rearrange::update_slice(n),
        "tfl.reverse_sequence" | "tf.ReverseSequence" => indexing::reverse_sequence(n),
        "tfl.matrix_diag" | "tfl.matrix_set_diag" => indexing::set_diagonal(n),
        "tfl.sparse_to_dense" | "tf.SparseToDense" => indexing::sparse_to_dense(n),
        "tfl.bucketize" | "tf.Bucketize" => indexing::bucketize(n),
        "tfl.rfft2d" | "tf.RFFT2D" | "tf.RFFT" => signal::rfft(n),
        "tfl.random_uniform" | "tf.RandomUniform" => signal::noise(n, false),
        "tfl.random_standard_normal" | "tf.RandomStandardNormal" => signal::noise(n, true),
        "tfl.multinomial" | "tf.Multinomial" => signal::multinomial(n),
        "tfl.segment_sum" | "tf.SegmentSum" => indexing::segments(n, BinaryOp::Add),
        "tfl.unsorted_segment_sum" | "tf.UnsortedSegmentSum" => {
            indexing::segments(n, BinaryOp::Add)
        }
        "tfl.unsorted_segment_prod" | "tf.UnsortedSegmentProd" => {
            indexing::segments(n, BinaryOp::Mul)
        }
        "tfl.unsorted_segment_max" | "tf.UnsortedSegmentMax" => {
            indexing::segments(n, BinaryOp::Max)
        }
        "tfl.unsorted_segment_min" | "tf.UnsortedSegmentMin" => {
            indexing::segments(n, BinaryOp::Min)
        }
        "tfl.dequantize" => n.constant(0)?.cast(DType::F32).ok(),
        "tfl.quantize" | "tf.CheckNumerics" | "tf.Print" => n.constant(0),
        _ => elementwise::unary(n)
            .or_else(|| elementwise::binary(n))
            .or_else(|| elementwise::fake_quant(n)),
    }
}
