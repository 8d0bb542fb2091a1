// RUN: tfmill opt %s -tf-stablehlo-lift-quantizable-spots-as-functions=method=weight_only_ptq -tf-stablehlo-quantize-composite-functions
// Two layers share one set of bytes. Weights that are also returned stay in float.
func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %w = stablehlo.constant dense<[[0.5, -1.27], [2.54, 0.25]]> : tensor<2x2xf32>
  %kept = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.dot_general %1, %kept, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2, %kept : tensor<2x2xf32>, tensor<2x2xf32>
}
