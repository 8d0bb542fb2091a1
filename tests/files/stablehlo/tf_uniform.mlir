// RUN: tfmill opt %s -convert-tf-quant-types -quant-convert-tf-quant-ops-to-mhlo -canonicalize
// The older Dequantize has no counterpart, and keeps the type that it needs.
func.func @main(%x: tensor<2x3xf32>, %end: tensor<f32>) -> tensor<3x2xf32> {
  %scales = "tf.Const"() {value = dense<[0.5, 0.25]> : tensor<2xf32>} : () -> tensor<2xf32>
  %zeros = "tf.Const"() {value = dense<[100, 7]> : tensor<2xi32>} : () -> tensor<2xi32>
  %shape = "tf.Const"() {value = dense<[3, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.UniformQuantize"(%x, %scales, %zeros) {quantization_axis = 0, quantization_min_val = 1, quantization_max_val = 255} : (tensor<2x3xf32>, tensor<2xf32>, tensor<2xi32>) -> tensor<2x3x!tf_type.quint8>
  %1 = "tf.Reshape"(%0, %shape) : (tensor<2x3x!tf_type.quint8>, tensor<2xi32>) -> tensor<3x2x!tf_type.quint8>
  %2 = "tf.Dequantize"(%1, %end, %end) : (tensor<3x2x!tf_type.quint8>, tensor<f32>, tensor<f32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}
