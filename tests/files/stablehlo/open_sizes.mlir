// RUN: tfmill opt %s -tf-stablehlo
// Only two open operands need a constraint. Known sizes need no shapes at all.
func.func @main(%x: tensor<?x3xf32>, %y: tensor<?x1xf32>, %bias: tensor<3xf32>, %fixed: tensor<2x3xf32>) -> (tensor<?x3xf32>, tensor<2x3xf32>) {
  %0 = "tf.Sub"(%x, %y) : (tensor<?x3xf32>, tensor<?x1xf32>) -> tensor<?x3xf32>
  %1 = "tf.Relu"(%0) : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %2 = "tf.BiasAdd"(%fixed, %bias) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return %1, %2 : tensor<?x3xf32>, tensor<2x3xf32>
}
