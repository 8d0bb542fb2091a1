// RUN: tfmill opt %s -tfl-canonicalize-boundary-value -unfold-large-splat-constant

func.func @infinity() -> tensor<f32> {
  %y = arith.constant dense<0xFF800000> : tensor<f32>
  return %y : tensor<f32>
}

func.func @splats() -> (tensor<4xf32>, tensor<1000x1000xf32>) {
  %small = arith.constant dense<1.0> : tensor<4xf32>
  %large = arith.constant dense<1.0> : tensor<1000x1000xf32>
  return %small, %large : tensor<4xf32>, tensor<1000x1000xf32>
}
