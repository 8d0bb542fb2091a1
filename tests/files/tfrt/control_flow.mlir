// RUN: tfmill opt %s -tf-executor-to-tfrt-pipeline=enable-while-parallel-iterations | tfmill opt -
// The read waits for the loop that writes. The two ops of one queue get one function.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%v: !var, %i: tensor<i32>, %x: tensor<?xf32>) -> (tensor<f32>, tensor<?xf32>, tensor<2x!tf_type.qint8>) {
  %0 = "tf.While"(%v) {cond = @nonzero, body = @lower, is_stateless = false, parallel_iterations = 4} : (!var) -> !var
  %1 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  %2 = "tf.BatchFunction"(%x) {f = @negate, shared_name = "queue", batch_timeout_micros = 10, max_batch_size = 8, num_batch_threads = 1, operandSegmentSizes = array<i32: 1, 0>} : (tensor<?xf32>) -> tensor<?xf32>
  %3 = "tf.BatchFunction"(%2) {f = @negate_too, shared_name = "queue", batch_timeout_micros = 10, max_batch_size = 8, num_batch_threads = 1, operandSegmentSizes = array<i32: 1, 0>} : (tensor<?xf32>) -> tensor<?xf32>
  %4 = "tf.Case"(%i, %3) {branches = [@negate, @same], is_stateless = true} : (tensor<i32>, tensor<?xf32>) -> tensor<?xf32>
  %5 = "tf.Const"() {value = #tf_type<tensor_proto : "0x746674656E736F722464747970653A2044545F51494E54382074656E736F725F7368617065207B2064696D207B2073697A653A2032207D207D20696E745F76616C3A2037"> : tensor<2x!tf_type.qint8>} : () -> tensor<2x!tf_type.qint8>
  return %1, %4, %5 : tensor<f32>, tensor<?xf32>, tensor<2x!tf_type.qint8>
}
func.func private @nonzero(%v: !var) -> tensor<f32> {
  %0 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @lower(%v: !var) -> !var {
  %0 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  "tf.AssignSubVariableOp"(%v, %0) : (!var, tensor<f32>) -> ()
  return %v : !var
}
func.func private @same(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
func.func private @negate(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @negate_too(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
