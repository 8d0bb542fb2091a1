// RUN: tfmill opt %s -canonicalize

// [[1, 2], [3, 4]] under a window of ones that hangs over the end: 10, 6, 7 and 4.
func.func @convolution() -> tensor<1x2x2x1xf32> {
  %x = "tf.Const"() {value = dense<[[[[1.0], [2.0]], [[3.0], [4.0]]]]> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %w = "tf.Const"() {value = dense<1.0> : tensor<2x2x1x1xf32>} : () -> tensor<2x2x1x1xf32>
  %0 = "tf.Conv2D"(%x, %w) {strides = [1, 1, 1, 1], padding = "SAME"} : (tensor<1x2x2x1xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x2x1xf32>
  return %0 : tensor<1x2x2x1xf32>
}

// Each channel gives two: 1, 2, 30 and 40.
func.func @depthwise() -> tensor<1x1x1x4xf32> {
  %x = "tf.Const"() {value = dense<[[[[1.0, 10.0]]]]> : tensor<1x1x1x2xf32>} : () -> tensor<1x1x1x2xf32>
  %w = "tf.Const"() {value = dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<1x1x1x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x1x1x4xf32>
  return %0 : tensor<1x1x1x4xf32>
}

func.func @large_terms_cancel() -> tensor<1x1xf32> {
  %x = "tf.Const"() {value = dense<[[1.0e30, 5.0, -1.0e30]]> : tensor<1x3xf32>} : () -> tensor<1x3xf32>
  %w = "tf.Const"() {value = dense<1.0> : tensor<3x1xf32>} : () -> tensor<3x1xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<1x3xf32>, tensor<3x1xf32>) -> tensor<1x1xf32>
  return %0 : tensor<1x1xf32>
}

func.func @cast_out_of_range() -> tensor<3xi32> {
  %x = "tf.Const"() {value = dense<[1.0e20, -1.0e20, -2.5]> : tensor<3xf32>} : () -> tensor<3xf32>
  %0 = "tf.Cast"(%x) : (tensor<3xf32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}
