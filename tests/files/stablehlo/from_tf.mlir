// RUN: tfmill opt %s -tf-stablehlo -stablehlo-check-export
func.func @main(%x: tensor<1x5x5x2xf32>, %k: tensor<2x2x2x3xf32>, %bias: tensor<6xf32>) -> tensor<1x2x3x6xf32> {
  %0 = "tf.DepthwiseConv2dNative"(%x, %k) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x5x5x2xf32>, tensor<2x2x2x3xf32>) -> tensor<1x3x3x6xf32>
  %1 = "tf.BiasAdd"(%0, %bias) : (tensor<1x3x3x6xf32>, tensor<6xf32>) -> tensor<1x3x3x6xf32>
  %2 = "tf.Square"(%1) : (tensor<1x3x3x6xf32>) -> tensor<1x3x3x6xf32>
  %zeros = "tf.Const"() {value = dense<0> : tensor<2xi32>} : () -> tensor<2xi32>
  %steps = "tf.Const"() {value = dense<[1, -2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %3 = "tf.StridedSlice"(%2, %zeros, %zeros, %steps) {begin_mask = 3, end_mask = 3} : (tensor<1x3x3x6xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x2x3x6xf32>
  return %3 : tensor<1x2x3x6xf32>
}
