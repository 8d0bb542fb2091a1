// RUN: tfmill opt %s -tf-shape-inference=input-arg-shapes=2,5 -tf-check-shapes -verify-each=false

func.func @main(%x: tensor<?x?xf32>) -> tensor<*xf32> {
  %weights = arith.constant dense<1.0> : tensor<4x3xf32>
  %y = "tf.MatMul"(%x, %weights) : (tensor<?x?xf32>, tensor<4x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
