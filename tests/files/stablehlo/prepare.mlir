// RUN: tfmill opt %s -prepare-hlo

// A causal convolution over a line, with the features first.
func.func @causal(%x: tensor<?x4x9xf32>, %w: tensor<6x4x3xf32>) -> tensor<?x6x9xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[2, 0]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x4x9xf32>, tensor<6x4x3xf32>) -> tensor<?x6x9xf32>
  return %0 : tensor<?x6x9xf32>
}

// The builtin pads like this by itself.
func.func @same(%x: tensor<1x5x5x4xf32>, %w: tensor<6x3x3x4xf32>) -> tensor<1x5x5x6xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[o, 0, 1, i]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x5x4xf32>, tensor<6x3x3x4xf32>) -> tensor<1x5x5x6xf32>
  return %0 : tensor<1x5x5x6xf32>
}

// Only the real transform has a builtin.
func.func @spectra(%x: tensor<5x8xf32>, %z: tensor<5x8xcomplex<f32>>) -> (tensor<5x5xcomplex<f32>>, tensor<5x8xcomplex<f32>>) {
  %0 = stablehlo.fft %x, type = RFFT, length = [8] : (tensor<5x8xf32>) -> tensor<5x5xcomplex<f32>>
  %1 = stablehlo.fft %z, type = IFFT, length = [8] : (tensor<5x8xcomplex<f32>>) -> tensor<5x8xcomplex<f32>>
  return %0, %1 : tensor<5x5xcomplex<f32>>, tensor<5x8xcomplex<f32>>
}
