// RUN: tfmill opt %s -tf-strip-noinline-attribute -tf-standard-pipeline=enable-inliner -tf-data-optimization
// Embedded text and calls are inlined, and a map is fused with its batching.
!f32 = tensor<f32>
!bool = tensor<i1>

!dataset = tensor<!tf_type.variant>

func.func @main(%x: !f32, %data: !dataset, %size: tensor<i64>, %drop: !bool) -> (!f32, !dataset) {
  %0 = "tf.MlirPassthroughOp"(%x) {
    mlir_module = "func.func @main(%a: tensor<f32>) -> tensor<f32> { %b = arith.addf %a, %a : tensor<f32> return %b : tensor<f32> }"
  } : (!f32) -> !f32
  %1 = "tf.PartitionedCall"(%0) {f = @negate} : (!f32) -> !f32
  %mapped = "tf.MapDataset"(%data) {f = @negate, output_shapes = [#tf_type.shape<>], output_types = [f32]} : (!dataset) -> !dataset
  %batched = "tf.BatchDatasetV2"(%mapped, %size, %drop) {output_shapes = [#tf_type.shape<?>], output_types = [f32]}
    : (!dataset, tensor<i64>, !bool) -> !dataset
  return %1, %batched : !f32, !dataset
}
func.func private @negate(%x: !f32) -> !f32 attributes {tf._noinline = true} {
  %0 = "tf.Neg"(%x) : (!f32) -> !f32
  return %0 : !f32
}
