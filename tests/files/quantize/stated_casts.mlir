// RUN: tfmill opt %s -quant-lift-quantizable-spots-as-functions -quant-preprocess-op -quant-prepare-quantize='post-training-quantize=true enable-per-channel-quantization=true' -quant-quantize

// The filter gets a scale for each of its four channels, and the pool takes bytes. The last layer has
// no range for its result, and so takes floats.
func.func @f(%x: tensor<1x2x2x2xf32>) -> tensor<1x1x1x4xf32> {
  %w = "tf.Const"() {value = dense<[[[[1.27, 2.54], [-5.08, 0.127]]]]> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %v = "tf.Const"() {value = dense<1.27> : tensor<1x1x4x4xf32>} : () -> tensor<1x1x4x4xf32>
  %0 = "quantization.stats"(%x) {layerStats = dense<[0.0, 2.55]> : tensor<2xf32>} : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %1 = "tf.DepthwiseConv2dNative"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x2x2x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x2x2x4xf32>
  %2 = "quantization.stats"(%1) {layerStats = dense<[-12.8, 12.7]> : tensor<2xf32>} : (tensor<1x2x2x4xf32>) -> tensor<1x2x2x4xf32>
  %3 = "tf.MaxPool"(%2) {ksize = [1, 2, 2, 1], padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x2x2x4xf32>) -> tensor<1x1x1x4xf32>
  %4 = "tf.Conv2D"(%3, %v) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x1x1x4xf32>, tensor<1x1x4x4xf32>) -> tensor<1x1x1x4xf32>
  return %4 : tensor<1x1x1x4xf32>
}
