// RUN: tfmill opt %s -tfl-optimize-broadcast-like

func.func @implicit(%x: tensor<2x3xf32>, %row: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = arith.constant dense<[2, 3]> : tensor<2xi32>
  %rows = "tfl.broadcast_to"(%row, %shape) : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %y = "tfl.add"(%x, %rows) {fused_activation_function = "NONE"} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// The broadcast gives the result its shape, so it only moves behind the sum.
func.func @needed(%x: tensor<3xf32>, %row: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = arith.constant dense<[2, 3]> : tensor<2xi32>
  %rows = "tfl.broadcast_to"(%row, %shape) : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %y = "tfl.add"(%x, %rows) {fused_activation_function = "NONE"} : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
