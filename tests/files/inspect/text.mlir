// RUN: tfmill inspect %s
func.func @main(%x: tensor<?x4x!quant.uniform<i8:f32, 0.5:-3>>) -> tensor<?x2xf32> {
  %w = "tfl.pseudo_qconst"() {qtype = tensor<2x4x!quant.uniform<i8:f32:0, {0.25, 0.125}>>, value = dense<1> : tensor<2x4xi8>} : () -> tensor<2x4x!quant.uniform<i8:f32:0, {0.25, 0.125}>> loc("weights")
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<?x4x!quant.uniform<i8:f32, 0.5:-3>>, tensor<2x4x!quant.uniform<i8:f32:0, {0.25, 0.125}>>, none) -> tensor<?x2x!quant.uniform<i8:f32, 1.0>>
  %1 = "tfl.dequantize"(%0) : (tensor<?x2x!quant.uniform<i8:f32, 1.0>>) -> tensor<?x2xf32>
  %2 = "tf.Homemade"(%1) : (tensor<?x2xf32>) -> tensor<?x2xf32> loc("homemade")
  return %2 : tensor<?x2xf32>
}
