// RUN: tfmill opt %s -tfrt-sink-in-invariant-ops
// The captured handle sinks. The constant does not: it is batched with other requests' inputs.
func.func @main() -> tensor<4xf32> {
  %k = "tf.Const"() {value = dense<1.0> : tensor<4xf32>} : () -> tensor<4xf32>
  %v = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> tensor<!tf_type.resource<tensor<4xf32>>>
  %0 = "tf.BatchFunction"(%k, %v) {f = @f, batch_timeout_micros = 10, max_batch_size = 8, num_batch_threads = 1, operandSegmentSizes = array<i32: 1, 1>} : (tensor<4xf32>, tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @f(%x: tensor<4xf32>, %v: tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32> {
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
  %1 = "tf.Mul"(%x, %0) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
