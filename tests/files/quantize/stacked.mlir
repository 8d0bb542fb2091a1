// RUN: tfmill opt %s -tfl-quantize-stacked-weights

// The slice of a stack is widened, and multiplied by the same slice of its scales.
func.func @layers(%x: tensor<1x32xf32>, %at: tensor<3xi32>) -> tensor<1x1x16xf32> {
  %stack = arith.constant dense<0.5> : tensor<2x32x16xf32>
  %size = arith.constant dense<[1, 32, 16]> : tensor<3xi32>
  %0 = "tfl.slice"(%stack, %at, %size) : (tensor<2x32x16xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x32x16xf32>
  %1 = "tfl.batch_matmul"(%x, %0) : (tensor<1x32xf32>, tensor<1x32x16xf32>) -> tensor<1x1x16xf32>
  return %1 : tensor<1x1x16xf32>
}

// What no layer takes as weights stays as it is.
func.func @no_weights(%at: tensor<i32>) -> tensor<32x16xf32> {
  %stack = arith.constant dense<0.5> : tensor<2x32x16xf32>
  %0 = "tfl.gather"(%stack, %at) {axis = 0 : i32} : (tensor<2x32x16xf32>, tensor<i32>) -> tensor<32x16xf32>
  return %0 : tensor<32x16xf32>
}
