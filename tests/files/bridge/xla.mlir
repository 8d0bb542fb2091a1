// RUN: tfmill opt %s -tf-non-replicated-clustering-bridge -tfrt-lower-cluster-to-runtime-ops-non-tpu -tf-dialect-to-executor-v1
// The variable is read before the launch and written after it.
func.func @main(%v: tensor<!tf_type.resource<tensor<4xf32>>>, %x: tensor<4xf32>) -> tensor<4xf32> attributes {tf.entry_function = {}} {
  %0 = "tf.StatefulPartitionedCall"(%v, %x) {_XlaMustCompile = true, device = "/device:CPU:0", f = @step, config = "", config_proto = "", executor_type = ""} : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @step(%v: tensor<!tf_type.resource<tensor<4xf32>>>, %x: tensor<4xf32>) -> tensor<4xf32> {
  "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
  %0 = "tf.Tanh"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
