// RUN: tfmill opt %s -tfl-optimize

func.func @transposes_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %swap = arith.constant dense<[1, 0]> : tensor<2xi32>
  %once = "tfl.transpose"(%x, %swap) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  %y = "tfl.transpose"(%once, %swap) : (tensor<3x2xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

func.func @only_unit_axes_move(%x: tensor<1x3x4xf32>) -> tensor<3x1x4xf32> {
  %order = arith.constant dense<[1, 0, 2]> : tensor<3xi32>
  %y = "tfl.transpose"(%x, %order) : (tensor<1x3x4xf32>, tensor<3xi32>) -> tensor<3x1x4xf32>
  return %y : tensor<3x1x4xf32>
}

func.func @product_with_a_transpose(%x: tensor<2x3x4xf32>, %w: tensor<2x5x4xf32>) -> tensor<2x3x5xf32> {
  %order = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %moved = "tfl.transpose"(%w, %order) : (tensor<2x5x4xf32>, tensor<3xi32>) -> tensor<2x4x5xf32>
  %y = "tfl.batch_matmul"(%x, %moved) {adj_x = false, adj_y = false} : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
  return %y : tensor<2x3x5xf32>
}

func.func @weights_on_the_left(%x: tensor<2x3xf32>) -> tensor<1x3xf32> {
  %w = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %y = "tfl.batch_matmul"(%w, %x) {adj_x = false, adj_y = false} : (tensor<1x2xf32>, tensor<2x3xf32>) -> tensor<1x3xf32>
  return %y : tensor<1x3xf32>
}

func.func @squeeze_comes_first(%x: tensor<2x1x3xf32>) -> tensor<3x2xf32> {
  %order = arith.constant dense<[2, 1, 0]> : tensor<3xi32>
  %a = "tfl.transpose"(%x, %order) : (tensor<2x1x3xf32>, tensor<3xi32>) -> tensor<3x1x2xf32>
  %y = "tfl.squeeze"(%a) : (tensor<3x1x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
