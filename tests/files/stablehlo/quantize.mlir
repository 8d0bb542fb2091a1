// RUN: tfmill opt %s -tf-stablehlo-lift-quantizable-spots-as-functions -tf-stablehlo-quantize-composite-functions
// The measured range of the output reaches past the ReLU6, which the grid must not.
func.func @main(%x: tensor<1x2xf32>) -> tensor<2xf32> {
  %w = stablehlo.constant dense<[[1.27, -0.5], [0.01, 2.54]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[0.1, -0.2]> : tensor<2xf32>
  %low = stablehlo.constant dense<0.0> : tensor<f32>
  %high = stablehlo.constant dense<6.0> : tensor<f32>
  %in = "quantization.stats"(%x) {layerStats = dense<[0.0, 2.55]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %0 = stablehlo.dot_general %in, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<2xf32>) -> tensor<1x2xf32>
  %2 = stablehlo.add %0, %1 : tensor<1x2xf32>
  %3 = stablehlo.clamp %low, %2, %high : (tensor<f32>, tensor<1x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  %out = "quantization.stats"(%3) {layerStats = dense<[-1.0, 7.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %4 = stablehlo.reshape %out : (tensor<1x2xf32>) -> tensor<2xf32>
  return %4 : tensor<2xf32>
}
