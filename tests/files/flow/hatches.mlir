// RUN: tfmill opt %s '-tfl-legalize-leftovers=select-tf-ops allow-custom-ops' -tfl-partitioned-topological-sort -tfl-lift-tflite-flex-ops -tfl-raise-custom-ops

// The matrix ops go to Select TF ops and back, and end up side by side. `Sharpen` is a custom op.
func.func @main(%x: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %a = "tf.MatrixInverse"(%x) {adjoint = true} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %b = "tfl.exp"(%a) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %c = "tf.MatrixSquareRoot"(%a) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %d = "tf.Sharpen"(%c) {by = 2 : i64} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %b, %d : tensor<3x3xf32>, tensor<3x3xf32>
}
