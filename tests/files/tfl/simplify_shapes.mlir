// RUN: tfmill opt %s -tfl-simplify-shapes -canonicalize

// One open size needs no arithmetic.
func.func @flatten(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
  %zero = arith.constant dense<[0]> : tensor<1xi32>
  %one = arith.constant dense<[1]> : tensor<1xi32>
  %six = arith.constant dense<6> : tensor<i32>
  %shape = "tfl.shape"(%x) : (tensor<?x2x3xf32>) -> tensor<3xi32>
  %batch = "tfl.strided_slice"(%shape, %zero, %one, %one) {begin_mask = 0 : i32, ellipsis_mask = 0 : i32, end_mask = 0 : i32, new_axis_mask = 0 : i32, offset = false, shrink_axis_mask = 1 : i32} : (tensor<3xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<i32>
  %target = "tfl.pack"(%batch, %six) {axis = 0 : i32, values_count = 2 : i32} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
  %y = "tfl.reshape"(%x, %target) : (tensor<?x2x3xf32>, tensor<2xi32>) -> tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// Both have the shape of the argument.
func.func @shapes_are_shared(%x: tensor<?x?xf32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %a = "tfl.abs"(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %b = "tfl.exp"(%a) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %first = "tfl.shape"(%a) : (tensor<?x?xf32>) -> tensor<2xi32>
  %second = "tfl.shape"(%b) : (tensor<?x?xf32>) -> tensor<2xi32>
  return %first, %second : tensor<2xi32>, tensor<2xi32>
}
