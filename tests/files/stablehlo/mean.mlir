// RUN: tfmill opt %s -tf-legalize-hlo=complete=true -canonicalize
// Only the first quotient is a mean.
func.func @main(%x: tensor<2x4xf32>) -> (tensor<2x1xf32>, tensor<2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %four = stablehlo.constant dense<4.0> : tensor<2x1xf32>
  %three = stablehlo.constant dense<3.0> : tensor<2xf32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  %kept = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<2xf32>) -> tensor<2x1xf32>
  %mean = stablehlo.divide %kept, %four : tensor<2x1xf32>
  %other = stablehlo.divide %sum, %three : tensor<2xf32>
  return %mean, %other : tensor<2x1xf32>, tensor<2xf32>
}
