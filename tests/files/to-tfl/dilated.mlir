// RUN: tfmill opt %s -tfl-identify-dilated-conv
func.func @same_with_an_open_batch(%x: tensor<?x7x7x1xf32>, %w: tensor<3x3x1x1xf32>) -> tensor<?x7x7x1xf32> {
  %blocks = arith.constant dense<2> : tensor<2xi32>
  %pads = arith.constant dense<[[2, 3], [2, 3]]> : tensor<2x2xi32>
  %crops = arith.constant dense<[[0, 1], [0, 1]]> : tensor<2x2xi32>
  %0 = "tf.SpaceToBatchND"(%x, %blocks, %pads) : (tensor<?x7x7x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<?x6x6x1xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<?x6x6x1xf32>, tensor<3x3x1x1xf32>) -> tensor<?x4x4x1xf32>
  %2 = "tf.BatchToSpaceND"(%1, %blocks, %crops) : (tensor<?x4x4x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<?x7x7x1xf32>
  return %2 : tensor<?x7x7x1xf32>
}

func.func @lopsided_is_explicit(%x: tensor<1x6x6x1xf32>, %w: tensor<3x3x1x1xf32>) -> tensor<1x6x6x1xf32> {
  %blocks = arith.constant dense<2> : tensor<2xi32>
  %pads = arith.constant dense<[[4, 0], [2, 2]]> : tensor<2x2xi32>
  %crops = arith.constant dense<0> : tensor<2x2xi32>
  %0 = "tf.SpaceToBatchND"(%x, %blocks, %pads) : (tensor<1x6x6x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<4x5x5x1xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<4x5x5x1xf32>, tensor<3x3x1x1xf32>) -> tensor<4x3x3x1xf32>
  %2 = "tf.BatchToSpaceND"(%1, %blocks, %crops) : (tensor<4x3x3x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<1x6x6x1xf32>
  return %2 : tensor<1x6x6x1xf32>
}
