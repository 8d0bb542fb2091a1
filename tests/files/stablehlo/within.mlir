// RUN: tfmill opt %s -stablehlo-unfuse-batch-norm -mhlo-optimize -unfold-splat-constant-pass
func.func @batch_norm(%x: tensor<4x2xf32>, %p: tensor<2xf32>) -> tensor<4x2xf32> {
  %ones = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0 = "stablehlo.batch_norm_inference"(%x, %ones, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 1} : (tensor<4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// The last padding would bring back what the second has cropped.
func.func @paddings(%x: tensor<4xf32>, %v: tensor<f32>) -> tensor<5xf32> {
  %0 = stablehlo.pad %x, %v, low = [1], high = [0], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<5xf32>
  %1 = stablehlo.pad %0, %v, low = [0], high = [-1], interior = [0] : (tensor<5xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = stablehlo.pad %1, %v, low = [0], high = [1], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<5xf32>
  return %2 : tensor<5xf32>
}
