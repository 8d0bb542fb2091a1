// RUN: tfmill opt %s -tfl-optimize

!x = tensor<3x2xf32>

// Subtracting first is exact, so the offset stays out of the bias.
func.func @large_offset(%x: !x) -> !x {
  %k = arith.constant dense<1.0e6> : tensor<f32>
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  %0 = tfl.sub(%x, %k) {fused_activation_function = "NONE"} : (!x, tensor<f32>) -> !x
  %1 = "tfl.fully_connected"(%0, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, tensor<2xf32>) -> !x
  return %1 : !x
}

// The offset folds. The scale would leave the second column's weights no steps on their grid.
func.func @unlike_units(%x: !x) -> !x {
  %s = arith.constant dense<[1.0, 0.001]> : tensor<2xf32>
  %k = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  %0 = tfl.mul(%x, %s) {fused_activation_function = "NONE"} : (!x, tensor<2xf32>) -> !x
  %1 = tfl.add(%0, %k) {fused_activation_function = "NONE"} : (!x, tensor<2xf32>) -> !x
  %2 = "tfl.fully_connected"(%1, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, tensor<2xf32>) -> !x
  return %2 : !x
}

// The product of the factors is zero in float32.
func.func @tiny_factors(%x: !x) -> !x {
  %k = arith.constant dense<1.0e-25> : tensor<f32>
  %0 = tfl.mul(%x, %k) {fused_activation_function = "NONE"} : (!x, tensor<f32>) -> !x
  %1 = tfl.mul(%0, %k) {fused_activation_function = "NONE"} : (!x, tensor<f32>) -> !x
  return %1 : !x
}
