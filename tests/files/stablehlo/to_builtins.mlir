// RUN: tfmill opt %s -tfl-legalize-chlo

func.func @layer(%x: tensor<2x4x4x3xf32>, %w: tensor<5x1x1x3xf32>) -> tensor<2x5xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[o, 0, 1, i]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x4x4x3xf32>, tensor<5x1x1x3xf32>) -> tensor<2x4x4x5xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [1, 2] : (tensor<2x4x4x5xf32>, tensor<f32>) -> tensor<2x5xf32>
  %2 = stablehlo.custom_call @mhlo.tan(%1) : (tensor<2x5xf32>) -> tensor<2x5xf32>
  return %2 : tensor<2x5xf32>
}

// The second call is not marked as the application's, and counting bits takes `complete`.
func.func @calls(%x: tensor<3xi32>) -> tensor<3xi32> {
  %0 = stablehlo.custom_call @custom_call.shuffle(%x) {backend_config = "7"} : (tensor<3xi32>) -> tensor<3xi32>
  %1 = stablehlo.custom_call @shuffle(%0) : (tensor<3xi32>) -> tensor<3xi32>
  %2 = stablehlo.count_leading_zeros %1 : tensor<3xi32>
  return %2 : tensor<3xi32>
}
