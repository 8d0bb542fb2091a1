// RUN: tfmill opt %s -tf-stablehlo-lift-quantizable-spots-as-functions -tf-stablehlo-quantize-composite-functions
// The maximum and the padding with 0 work on bytes. A sum does not, nor a padding that the grid lacks.
func.func @main(%x: tensor<2x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>, tensor<3x2xf32>, tensor<3x2xf32>) {
  %w = stablehlo.constant dense<[[0.5, -1.27], [2.54, 0.25]]> : tensor<2x2xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %far = stablehlo.constant dense<100.0> : tensor<f32>
  %in = "quantization.stats"(%x) {layerStats = dense<[0.0, 2.55]> : tensor<2xf32>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %0 = stablehlo.dot_general %in, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %out = "quantization.stats"(%0) {layerStats = dense<[-2.55, 2.55]> : tensor<2xf32>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = "stablehlo.reduce_window"(%out, %lowest) <{window_dimensions = array<i64: 2, 1>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.maximum %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) : (tensor<2x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  %2 = "stablehlo.reduce_window"(%out, %zero) <{window_dimensions = array<i64: 2, 1>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) : (tensor<2x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  %3 = stablehlo.pad %out, %zero, low = [1, 0], high = [0, 0], interior = [0, 0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  %4 = stablehlo.pad %out, %far, low = [1, 0], high = [0, 0], interior = [0, 0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  return %1, %2, %3, %4 : tensor<1x2xf32>, tensor<1x2xf32>, tensor<3x2xf32>, tensor<3x2xf32>
}
