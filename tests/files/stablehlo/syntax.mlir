// RUN: tfmill opt %s
func.func @forms(%a: tensor<4x6xf32>, %b: tensor<6x3xf32>, %n: tensor<i32>) -> (tensor<2x3xf32>, tensor<i32>, tensor<3x4xf32>) {
  %0 = "stablehlo.dot_general"(%a, %b) {dot_dimension_numbers = #stablehlo.dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<4x6xf32>, tensor<6x3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.slice %0 [0:4:2, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.while(%i = %n) : tensor<i32> cond {
    %more = stablehlo.compare LT, %i, %n, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %twice = stablehlo.add %i, %i : tensor<i32>
    stablehlo.return %twice : tensor<i32>
  }
  %3 = mhlo.transpose %0, dims = [1, 0] : (tensor<4x3xf32>) -> tensor<3x4xf32>
  return %1, %2, %3 : tensor<2x3xf32>, tensor<i32>, tensor<3x4xf32>
}
