// RUN: tfmill opt %s -quant-lift-quantizable-spots-as-functions -quant-insert-quantized-functions -quant-quantize-composite-functions -inline -tf-shape-inference -quant-replace-cast-hacks-with-tf-xla-ops -symbol-dce

// An open height is padded as the model runs, with the zero point.
func.func @f(%x: tensor<1x?x4x1xf32>) -> tensor<1x?x4x1xf32> {
  %w = "tf.Const"() {value = dense<[[[[127.0]]], [[[-2.0]]], [[[5.0]]]]> : tensor<3x1x1x1xf32>} : () -> tensor<3x1x1x1xf32>
  %b = "tf.Const"() {value = dense<7.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = "quantization.stats"(%x) {layerStats = dense<[0.0, 127.5]> : tensor<2xf32>} : (tensor<1x?x4x1xf32>) -> tensor<1x?x4x1xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<1x?x4x1xf32>, tensor<3x1x1x1xf32>) -> tensor<1x?x4x1xf32>
  %2 = "tf.BiasAdd"(%1, %b) : (tensor<1x?x4x1xf32>, tensor<1xf32>) -> tensor<1x?x4x1xf32>
  %3 = "tf.Relu"(%2) : (tensor<1x?x4x1xf32>) -> tensor<1x?x4x1xf32>
  return %3 : tensor<1x?x4x1xf32>
}
