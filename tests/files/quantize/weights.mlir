// RUN: tfmill opt %s -tfl-keep-float=nodes=^head -tfl-prepare-quantize-dynamic-range=min-elements-for-weights=4 -tfl-quantize=enable-dynamic-range-quantization=true -tfl-post-quantize=emit-quant-adaptor-ops=true

// One copy serves the table and the layer, rows are widened after the lookup, and `head` is kept.
func.func @f(%ids: tensor<1xi32>) -> tensor<1x2xf32> {
  %w = arith.constant dense<[[127.0, -3.0], [1.0, 63.5]]> : tensor<2x2xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.gather"(%w, %ids) {axis = 0 : i32} : (tensor<2x2xf32>, tensor<1xi32>) -> tensor<1x2xf32>
  %1 = "tfl.fully_connected"(%0, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2xf32>, none) -> tensor<1x2xf32> loc("body")
  %2 = "tfl.fully_connected"(%1, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2xf32>, none) -> tensor<1x2xf32> loc("head")
  return %2 : tensor<1x2xf32>
}
