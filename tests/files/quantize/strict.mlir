// RUN: tfmill opt %s -tfl-quantize=qdq-conversion-mode=Strict

!weights = tensor<2x2x!quant.uniform<i8:f32, 0.5>>

func.func private @rounding(tensor<1x2xf32>) -> tensor<1x2xf32>

// Only the first layer may round its input as it runs.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %none = "tfl.no_value"() {value} : () -> none
  %stored = "tfl.pseudo_qconst"() {qtype = !weights, value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>} : () -> !weights
  %w = "tfl.dequantize"(%stored) : (!weights) -> tensor<2x2xf32>
  %0 = stablehlo.composite "quant.fake_quant" %x {composite_attributes = {dtype = "i8", scale = dense<> : tensor<0xf32>}, decomposition = @rounding} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %1 = "tfl.fully_connected"(%0, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2xf32>, none) -> tensor<1x2xf32>
  %2 = "tfl.fully_connected"(%1, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2xf32>, none) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}
