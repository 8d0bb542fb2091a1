// RUN: tfmill opt %s -tfl-avoid-kernel-faults -tfl-legalize-tf -tfl-decompose-tf -cse
func.func @bytes_compare_as_int32(%a: tensor<2xui8>, %b: tensor<2xui8>) -> tensor<2xi1> {
  %y = "tf.Equal"(%a, %b) : (tensor<2xui8>, tensor<2xui8>) -> tensor<2xi1>
  return %y : tensor<2xi1>
}

func.func @halves_compute_in_float32(%x: tensor<2xf16>) -> tensor<2xf16> {
  %y = "tf.Exp"(%x) : (tensor<2xf16>) -> tensor<2xf16>
  return %y : tensor<2xf16>
}

func.func @mean_of_rank_7(%x: tensor<2x2x2x3x2x2x2xf32>) -> tensor<2x2x2x2x2x2xf32> {
  %axis = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %y = "tf.Mean"(%x, %axis) : (tensor<2x2x2x3x2x2x2xf32>, tensor<i32>) -> tensor<2x2x2x2x2x2xf32>
  return %y : tensor<2x2x2x2x2x2xf32>
}

func.func @reverse_axes_that_are_apart(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %axes = "tf.Const"() {value = dense<[-1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %y = "tf.ReverseV2"(%x, %axes) : (tensor<2x3x4xf32>, tensor<2xi32>) -> tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}

func.func @says_why_not(%x: tensor<2xf64>) -> tensor<2xf64> {
  %y = "tf.Exp"(%x) : (tensor<2xf64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}
