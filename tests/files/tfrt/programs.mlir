// RUN: tfmill opt %s -tfrt-fuse-tpu-compile-and-execute-ops -tfrt-xla-rewrite
// The fused op takes the whole input and gives the whole result.
func.func @tiled(%x: tensor<4xf32>) -> tensor<4xf32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %status, %keys:2 = "tf._TPUCompileMlir"() {metadata = "m", mlir_module = "p"} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>, tensor<3x!tf_type.string>)
  %copy = "tf.Identity"(%status) : (tensor<!tf_type.string>) -> tensor<!tf_type.string>
  "tf.TPUCompileSucceededAssert"(%copy) : (tensor<!tf_type.string>) -> ()
  %parts:2 = "tf.Split"(%axis, %x) : (tensor<i32>, tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %0 = "tf.TPUExecute"(%parts#0, %keys#0) : (tensor<2xf32>, tensor<3x!tf_type.string>) -> tensor<2xf32>
  %1 = "tf.TPUExecute"(%parts#1, %keys#1) : (tensor<2xf32>, tensor<3x!tf_type.string>) -> tensor<2xf32>
  %2 = "tf.Concat"(%axis, %0, %1) : (tensor<i32>, tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
// Left alone: the cores get unrelated inputs.
func.func @unrelated(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %status, %keys:2 = "tf._TPUCompileMlir"() {metadata = "m", mlir_module = "p"} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>, tensor<3x!tf_type.string>)
  %0 = "tf.TPUExecute"(%x, %keys#0) : (tensor<2xf32>, tensor<3x!tf_type.string>) -> tensor<2xf32>
  %1 = "tf.TPUExecute"(%y, %keys#1) : (tensor<2xf32>, tensor<3x!tf_type.string>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
// Only the call on the CPU becomes a launch, whatever the other's job is called.
func.func @compiled(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.PartitionedCall"(%x, %x) {_XlaMustCompile = true, f = @unrelated} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.PartitionedCall"(%x, %0) {_XlaMustCompile = true, device = "/job:cpu_pool/device:GPU:0", f = @unrelated} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
