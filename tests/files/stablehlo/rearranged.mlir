// RUN: tfmill opt %s -transpose-commute-ops -mhlo-optimize

// The second transpose has another reader.
func.func @padded(%x: tensor<2x3x4xf32>, %v: tensor<f32>) -> (tensor<8x2x4xf32>, tensor<4x4x2xf32>, tensor<3x4x2xf32>) {
  %0 = stablehlo.transpose %x, dims = [2, 0, 1] : (tensor<2x3x4xf32>) -> tensor<4x2x3xf32>
  %1 = stablehlo.pad %0, %v, low = [1, 0, 0], high = [0, 0, 1], interior = [1, 0, 0] : (tensor<4x2x3xf32>, tensor<f32>) -> tensor<8x2x4xf32>
  %2 = stablehlo.transpose %x, dims = [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %3 = stablehlo.pad %2, %v, low = [1, 0, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<3x4x2xf32>, tensor<f32>) -> tensor<4x4x2xf32>
  return %1, %3, %2 : tensor<8x2x4xf32>, tensor<4x4x2xf32>, tensor<3x4x2xf32>
}

// Slices join only in their order.
func.func @slices(%x: tensor<9xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %0 = stablehlo.slice %x [1:3] : (tensor<9xf32>) -> tensor<2xf32>
  %1 = stablehlo.slice %x [3:6] : (tensor<9xf32>) -> tensor<3xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %3 = stablehlo.concatenate %1, %0, dim = 0 : (tensor<3xf32>, tensor<2xf32>) -> tensor<5xf32>
  return %2, %3 : tensor<5xf32>, tensor<5xf32>
}
