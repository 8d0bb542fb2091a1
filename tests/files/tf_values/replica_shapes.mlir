// RUN: tfmill opt %s -tf-shape-inference

func.func @shares(%x: tensor<?x6x5xf32>, %y: tensor<6xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %groups = "tf.Const"() {value = dense<[[0, 1, 2]]> : tensor<1x3xi32>} : () -> tensor<1x3xi32>
  %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %axes = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.AllToAll"(%x, %groups) {split_dimension = 1, concat_dimension = 2, split_count = 3} : (tensor<?x6x5xf32>, tensor<1x3xi32>) -> tensor<*xf32>
  %1 = "tf.XlaReduceScatter"(%x, %groups, %axis) {reduce_op = "Add"} : (tensor<?x6x5xf32>, tensor<1x3xi32>, tensor<i32>) -> tensor<*xf32>
  %2:2 = "tf.XlaBroadcastHelper"(%x, %y, %axes) : (tensor<?x6x5xf32>, tensor<6xf32>, tensor<1xi32>) -> (tensor<*xf32>, tensor<*xf32>)
  return %0, %1, %2#1 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}
