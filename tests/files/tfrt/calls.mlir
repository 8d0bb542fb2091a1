// RUN: tfmill opt %s -tf-to-tfrt=target-gpu=true | tfmill opt -
// A branch becomes the runtime's own; the function that XLA compiles stays as it is.
func.func @main(%p: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.If"(%p, %x) {then_branch = @same, else_branch = @same, is_stateless = true} : (tensor<i1>, tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.XlaLaunch"(%0) {device = "/device:GPU:0", function = @compiled, operandSegmentSizes = array<i32: 0, 1, 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
func.func private @same(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func private @compiled(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
