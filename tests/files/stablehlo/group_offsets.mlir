// RUN: tfmill opt %s -optimize-int-graph
// The second chain stays, since its partial sum is needed.
func.func @main(%x: tensor<2xi8>, %w: tensor<2x2xi8>, %a: tensor<2xi32>, %b: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
  %0 = stablehlo.dot %x, %w : (tensor<2xi8>, tensor<2x2xi8>) -> tensor<2xi32>
  %1 = stablehlo.subtract %0, %a : tensor<2xi32>
  %2 = stablehlo.subtract %1, %b : tensor<2xi32>
  %3 = stablehlo.add %0, %a : tensor<2xi32>
  %4 = stablehlo.add %3, %b : tensor<2xi32>
  return %2, %3, %4 : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
}
