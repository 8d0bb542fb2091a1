// RUN: tfmill opt %s -tf-stablehlo-lift-quantizable-spots-as-functions -tf-stablehlo-quantize-composite-functions -tf-stablehlo-merge-fusion-with-dequantize
// The ReLU that was left to the grid comes back.
func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %w = stablehlo.constant dense<[[0.5, -1.27], [2.54, 0.25]]> : tensor<2x2xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<2x2xf32>
  %in = "quantization.stats"(%x) {layerStats = dense<[-1.28, 1.27]> : tensor<2xf32>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %0 = stablehlo.dot_general %in, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.maximum %0, %zero : tensor<2x2xf32>
  %rectified = "quantization.stats"(%1) {layerStats = dense<[0.0, 2.55]> : tensor<2xf32>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.dot_general %in, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %plain = "quantization.stats"(%2) {layerStats = dense<[-2.55, 2.55]> : tensor<2xf32>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %rectified, %plain : tensor<2x2xf32>, tensor<2x2xf32>
}
