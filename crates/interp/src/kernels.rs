//! Which kernel runs which op. A kernel declines operands that it does not take.

mod curves;
mod elementwise;
mod images;
mod indexing;
pub mod integer;
pub mod layers;
mod normalize;
mod rearrange;
mod recurrent;
mod signal;

use crate::node::Node;
use tfmill_ir::{DType, Tensor, View};
use tfmill_tensor::BinaryOp;
use tfmill_tfl as tfl;
use tfmill_vector_kernels::Fold;

pub fn run(n: &Node) -> Option<Vec<Tensor>> {
    match n.name() {
        tfl::TopKV2::NAME | "tf.TopKV2" => indexing::top_k(n),
        tfl::Unique::NAME | "tf.Unique" => indexing::unique(n),
        "tf.FusedBatchNorm" | "tf.FusedBatchNormV2" | "tf.FusedBatchNormV3" => normalize::batch(n),
        tfl::NonMaxSuppressionV4::NAME | tfl::NonMaxSuppressionV5::NAME => images::suppress(n),
        _ => Some(vec![single(n)?]),
    }
}

fn single(n: &Node) -> Option<Tensor> {
    if let Some(layer) = layers::of(n) {
        return layers::run(n, layer);
    }
    match n.name() {
        tfl::BatchMatMul::NAME | "tf.MatMul" => layers::matmul(n),
        "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => layers::matmul(n),
        tfl::MaxPool2d::NAME | "tf.MaxPool" | "tf.MaxPool3D" => layers::pool(n, Fold::Max),
        tfl::AveragePool2d::NAME | "tf.AvgPool" | "tf.AvgPool3D" => layers::pool(n, Fold::Mean),
        tfl::UnidirectionalSequenceLstm::NAME => recurrent::lstm(n),
        tfl::Sum::NAME | "tf.Sum" => normalize::reduce(n, Fold::Sum),
        tfl::Mean::NAME | "tf.Mean" => normalize::reduce(n, Fold::Mean),
        tfl::ReduceMax::NAME | "tf.Max" => normalize::reduce(n, Fold::Max),
        tfl::Softmax::NAME | "tf.Softmax" => normalize::softmax(n, false),
        tfl::LogSoftmax::NAME | "tf.LogSoftmax" => normalize::softmax(n, true),
        tfl::L2Normalization::NAME => normalize::l2(n),
        tfl::LocalResponseNormalization::NAME | "tf.LRN" => normalize::local_response(n),
        tfl::ResizeBilinear::NAME | "tf.ResizeBilinear" => images::resize(n, true),
        tfl::ResizeNearestNeighbor::NAME | "tf.ResizeNearestNeighbor" => images::resize(n, false),
        tfl::SpaceToDepth::NAME | "tf.SpaceToDepth" => rearrange::space_to_depth(n),
        tfl::DepthToSpace::NAME | "tf.DepthToSpace" => rearrange::depth_to_space(n),
        tfl::SpaceToBatchNd::NAME | "tf.SpaceToBatchND" => rearrange::space_to_batch(n),
        tfl::BatchToSpaceNd::NAME | "tf.BatchToSpaceND" => rearrange::batch_to_space(n),
        tfl::Dilate::NAME => rearrange::dilate(n),
        tfl::DynamicUpdateSlice::NAME | "tf.XlaDynamicUpdateSlice" => rearrange::update_slice(n),
        tfl::ReverseSequence::NAME | "tf.ReverseSequence" => indexing::reverse_sequence(n),
        tfl::MatrixDiag::NAME | tfl::MatrixSetDiag::NAME => indexing::set_diagonal(n),
        tfl::SparseToDense::NAME | "tf.SparseToDense" => indexing::sparse_to_dense(n),
        tfl::Bucketize::NAME | "tf.Bucketize" => indexing::bucketize(n),
        tfl::Rfft2d::NAME | "tf.RFFT2D" | "tf.RFFT" => signal::rfft(n),
        tfl::RandomUniform::NAME | "tf.RandomUniform" => signal::noise(n, false),
        tfl::RandomStandardNormal::NAME | "tf.RandomStandardNormal" => signal::noise(n, true),
        tfl::Multinomial::NAME | "tf.Multinomial" => signal::multinomial(n),
        tfl::SegmentSum::NAME | "tf.SegmentSum" => indexing::segments(n, BinaryOp::Add),
        tfl::UnsortedSegmentSum::NAME | "tf.UnsortedSegmentSum" => {
            indexing::segments(n, BinaryOp::Add)
        }
        tfl::UnsortedSegmentProd::NAME | "tf.UnsortedSegmentProd" => {
            indexing::segments(n, BinaryOp::Mul)
        }
        tfl::UnsortedSegmentMax::NAME | "tf.UnsortedSegmentMax" => {
            indexing::segments(n, BinaryOp::Max)
        }
        tfl::UnsortedSegmentMin::NAME | "tf.UnsortedSegmentMin" => {
            indexing::segments(n, BinaryOp::Min)
        }
        tfl::Dequantize::NAME => n.constant(0)?.cast(DType::F32).ok(),
        tfl::Quantize::NAME | "tf.CheckNumerics" | "tf.Print" => n.constant(0),
        _ => elementwise::unary(n)
            .or_else(|| elementwise::binary(n))
            .or_else(|| elementwise::fake_quant(n)),
    }
}
