// RUN: tfmill opt %s -stablehlo-fuse-convolution -constant-fold-broadcast-pass

// A factor for each feature moves into the kernel. One for each place cannot.
func.func @scaled(%x: tensor<1x1x3xf32>) -> (tensor<1x2x2xf32>, tensor<1x2x2xf32>) {
  %w = stablehlo.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>
  %c = stablehlo.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %features = stablehlo.broadcast_in_dim %c, dims = [1] : (tensor<2xf32>) -> tensor<1x2x2xf32>
  %places = stablehlo.broadcast_in_dim %c, dims = [2] : (tensor<2xf32>) -> tensor<1x2x2xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x3xf32>, tensor<2x1x2xf32>) -> tensor<1x2x2xf32>
  %1 = stablehlo.multiply %features, %0 : tensor<1x2x2xf32>
  %2 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x3xf32>, tensor<2x1x2xf32>) -> tensor<1x2x2xf32>
  %3 = stablehlo.multiply %2, %places : tensor<1x2x2xf32>
  return %1, %3 : tensor<1x2x2xf32>, tensor<1x2x2xf32>
}

// A broadcast may turn its operand. A quotient of integers stays.
func.func @turned() -> (tensor<2x2xi32>, tensor<2x2xi32>) {
  %c = stablehlo.constant dense<[[0, 1], [5, 9]]> : tensor<2x2xi32>
  %0 = stablehlo.broadcast_in_dim %c, dims = [1, 0] : (tensor<2x2xi32>) -> tensor<2x2xi32>
  %1 = stablehlo.subtract %0, %c : tensor<2x2xi32>
  %2 = stablehlo.divide %0, %c : tensor<2x2xi32>
  return %1, %2 : tensor<2x2xi32>, tensor<2x2xi32>
}
