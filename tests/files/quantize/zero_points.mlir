// RUN: tfmill opt %s -quant-replace-cast-hacks-with-tf-xla-ops

// The share is 5 * sum(a) + 3 * sum(b) - 2 * 3 * 5, with the sums of b being 3 and 7.
func.func @f(%a: tensor<4x2xi8>) -> tensor<4x2xi32> {
  %b = "tf.Const"() {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>} : () -> tensor<2x2xi8>
  %p = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %q = "tf.Const"() {value = dense<5> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Cast"(%a) : (tensor<4x2xi8>) -> tensor<4x2xi32>
  %1 = "tf.Sub"(%0, %p) : (tensor<4x2xi32>, tensor<i32>) -> tensor<4x2xi32>
  %2 = "tf.Identity"(%b) : (tensor<2x2xi8>) -> tensor<2x2xi8>
  %3 = "tf.Cast"(%2) : (tensor<2x2xi8>) -> tensor<2x2xi32>
  %4 = "tf.Sub"(%3, %q) : (tensor<2x2xi32>, tensor<i32>) -> tensor<2x2xi32>
  %5 = "tf.MatMul"(%1, %4) {transpose_b = true} : (tensor<4x2xi32>, tensor<2x2xi32>) -> tensor<4x2xi32>
  return %5 : tensor<4x2xi32>
}
