// RUN: tfmill opt %s -tf-stablehlo-remove-sharding-custom-call -stablehlo-prepare-lifting -stablehlo-process-nchw-tensor -stablehlo-prepare-lifting
// The norm moves into the first layer's weights. The transpose stops at the input that is NCHW.
func.func @main(%x: tensor<1x2x3x4xf32>, %other: tensor<1x2x2x4xf32>) -> tensor<1x2x2x4xf32> {
  %w = stablehlo.constant dense<[[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]]> : tensor<2x2x1x1xf32>
  %scale = stablehlo.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %mean = stablehlo.constant dense<[1.0, -1.0]> : tensor<2xf32>
  %variance = stablehlo.constant dense<3.0> : tensor<2xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x3x4xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x3x4xf32>
  %1 = "stablehlo.batch_norm_inference"(%0, %scale, %variance, %mean, %variance) <{epsilon = 1.0 : f32, feature_index = 1 : i64}> : (tensor<1x2x3x4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x3x4xf32>
  %2 = stablehlo.custom_call @Sharding(%1) : (tensor<1x2x3x4xf32>) -> tensor<1x2x3x4xf32>
  %3 = stablehlo.convolution(%2, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x3x4xf32>, tensor<2x2x1x1xf32>) -> tensor<1x2x3x4xf32>
  %4 = "stablehlo.reduce_window"(%3, %zero) <{window_dimensions = array<i64: 1, 1, 2, 1>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) : (tensor<1x2x3x4xf32>, tensor<f32>) -> tensor<1x2x2x4xf32>
  %5 = stablehlo.multiply %4, %other : tensor<1x2x2x4xf32>
  return %5 : tensor<1x2x2x4xf32>
}
