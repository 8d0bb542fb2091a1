// RUN: tfmill opt %s -tfl-optimize

// The reshape only splits an axis, so one transpose is enough.
func.func @split_between_transposes(%x: tensor<5x6xf32>) -> tensor<2x5x3xf32> {
  %swap = arith.constant dense<[1, 0]> : tensor<2xi32>
  %sizes = arith.constant dense<[2, 3, 5]> : tensor<3xi32>
  %order = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %0 = "tfl.transpose"(%x, %swap) : (tensor<5x6xf32>, tensor<2xi32>) -> tensor<6x5xf32>
  %1 = "tfl.reshape"(%0, %sizes) : (tensor<6x5xf32>, tensor<3xi32>) -> tensor<2x3x5xf32>
  %2 = "tfl.transpose"(%1, %order) : (tensor<2x3x5xf32>, tensor<3xi32>) -> tensor<2x5x3xf32>
  return %2 : tensor<2x5x3xf32>
}

// This one mixes the axes.
func.func @regroup_between_transposes(%x: tensor<5x6xf32>) -> tensor<2x3x5xf32> {
  %swap = arith.constant dense<[1, 0]> : tensor<2xi32>
  %sizes = arith.constant dense<[2, 5, 3]> : tensor<3xi32>
  %order = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %0 = "tfl.transpose"(%x, %swap) : (tensor<5x6xf32>, tensor<2xi32>) -> tensor<6x5xf32>
  %1 = "tfl.reshape"(%0, %sizes) : (tensor<6x5xf32>, tensor<3xi32>) -> tensor<2x5x3xf32>
  %2 = "tfl.transpose"(%1, %order) : (tensor<2x5x3xf32>, tensor<3xi32>) -> tensor<2x3x5xf32>
  return %2 : tensor<2x3x5xf32>
}

func.func @reshapes_meet(%x: tensor<2x2x3xf32>) -> tensor<2x2x3xf32> {
  %flat = arith.constant dense<[4, 3]> : tensor<2xi32>
  %back = arith.constant dense<[2, 2, 3]> : tensor<3xi32>
  %k = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %0 = "tfl.reshape"(%x, %flat) : (tensor<2x2x3xf32>, tensor<2xi32>) -> tensor<4x3xf32>
  %1 = "tfl.tanh"(%0) : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %2 = tfl.sub(%1, %k) {fused_activation_function = "NONE"} : (tensor<4x3xf32>, tensor<3xf32>) -> tensor<4x3xf32>
  %3 = "tfl.reshape"(%2, %back) : (tensor<4x3xf32>, tensor<3xi32>) -> tensor<2x2x3xf32>
  return %3 : tensor<2x2x3xf32>
}

// The constant lies along an axis that the reshape makes.
func.func @constant_needs_the_reshape(%x: tensor<3x4xf32>) -> tensor<4x3xf32> {
  %sizes = arith.constant dense<[4, 3]> : tensor<2xi32>
  %k = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %0 = "tfl.reshape"(%x, %sizes) : (tensor<3x4xf32>, tensor<2xi32>) -> tensor<4x3xf32>
  %1 = tfl.sub(%0, %k) {fused_activation_function = "NONE"} : (tensor<4x3xf32>, tensor<3xf32>) -> tensor<4x3xf32>
  return %1 : tensor<4x3xf32>
}
