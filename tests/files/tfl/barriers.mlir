// RUN: tfmill opt %s -tfl-cleanup-optimization-barrier

func.func @barrier(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.optimization_barrier %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
