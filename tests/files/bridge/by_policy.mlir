// RUN: tfmill opt %s '-cluster-ops-by-policy=oplist=tf.Reshape,tf.Shape,tf.Neg,tf.Sin policy-name=p'
// A reshape needs the value of its shape, which tf.Shape can give beforehand and tf.Neg cannot.
func.func @main(%x: tensor<4xf32>, %n: tensor<1xi32>) -> tensor<?xf32> {
  %s = "tf.Shape"(%x) : (tensor<4xf32>) -> tensor<1xi32>
  %m = "tf.Neg"(%n) : (tensor<1xi32>) -> tensor<1xi32>
  %0 = "tf.Sin"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.Reshape"(%0, %s) : (tensor<4xf32>, tensor<1xi32>) -> tensor<4xf32>
  %2 = "tf.Reshape"(%1, %m) : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}
