// RUN: tfmill opt %s -tf-hoist-broadcast-read -tf-hoist-replicate-invariant-resource-writes -tf-replicate-invariant-op-hoisting
// The first read, the shape and the last write leave; the read after a write and the random draw stay.
func.func @main(%v: tensor<!tf_type.resource<tensor<4xf32>>> {tf.device = "/CPU:0"}, %a: tensor<4xf32>, %b: tensor<4xf32>) {
  tf_device.replicate([%a, %b] as %x: tensor<4xf32>) {n = 2 : i32} {
    %before = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
    %after = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    %shape = "tf.Shape"(%x) : (tensor<4xf32>) -> tensor<1xi32>
    %noise = "tf.RandomUniform"(%shape) : (tensor<1xi32>) -> tensor<4xf32>
    %y = "tf.Use"(%before, %after, %noise) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "tf.AssignVariableOp"(%v, %y) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
  }
  return
}
