// RUN: tfmill opt %s -tfl-prepare-tf

func.func @three_ops_are_one(%x: tensor<2x1x3xf32>) -> tensor<1x3x2xf32> {
  %swap = arith.constant dense<[1, 0, 2]> : tensor<3xi32>
  %turn = arith.constant dense<[2, 0, 1]> : tensor<3xi32>
  %sizes = arith.constant dense<[1, 3, 2]> : tensor<3xi32>
  %a = "tf.Transpose"(%x, %swap) : (tensor<2x1x3xf32>, tensor<3xi32>) -> tensor<1x2x3xf32>
  %b = "tf.Transpose"(%a, %turn) : (tensor<1x2x3xf32>, tensor<3xi32>) -> tensor<3x1x2xf32>
  %y = "tf.Reshape"(%b, %sizes) : (tensor<3x1x2xf32>, tensor<3xi32>) -> tensor<1x3x2xf32>
  return %y : tensor<1x3x2xf32>
}
