// RUN: tfmill opt %s -canonicalize

func.func @activation_is_applied() -> tensor<2xf32> {
  %a = arith.constant dense<[1.0, -5.0]> : tensor<2xf32>
  %b = arith.constant dense<2.0> : tensor<f32>
  %y = "tfl.add"(%a, %b) {fused_activation_function = "RELU"} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// Only integers: a float may be infinite.
func.func @times_zero(%n: tensor<2xi32>, %x: tensor<2xf32>) -> (tensor<2xi32>, tensor<2xf32>) {
  %none = arith.constant dense<0> : tensor<2xi32>
  %zero = arith.constant dense<0.0> : tensor<2xf32>
  %a = "tfl.mul"(%n, %none) {fused_activation_function = "NONE"} : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %b = "tfl.mul"(%x, %zero) {fused_activation_function = "NONE"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %a, %b : tensor<2xi32>, tensor<2xf32>
}

// Stays: the sum is larger than x.
func.func @zero_that_broadcasts(%x: tensor<2xf32>) -> tensor<3x2xf32> {
  %zero = arith.constant dense<0.0> : tensor<3x2xf32>
  %y = "tfl.add"(%x, %zero) {fused_activation_function = "NONE"} : (tensor<2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

func.func @and_true(%x: tensor<2xi1>) -> tensor<2xi1> {
  %true = arith.constant dense<true> : tensor<2xi1>
  %y = "tfl.logical_and"(%x, %true) : (tensor<2xi1>, tensor<2xi1>) -> tensor<2xi1>
  return %y : tensor<2xi1>
}
