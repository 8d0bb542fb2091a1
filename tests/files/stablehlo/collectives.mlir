// RUN: tfmill opt %s -xla-legalize-tf-collective -xla-legalize-tf -canonicalize
func.func @groups_of_two(%x: tensor<4x3xf32>, %device: tensor<i32>) -> (tensor<8x3xf32>, tensor<2x3xf32>, tensor<4x3xf32>) {
  %teams = "tf.Const"() {value = dense<[[0, 3], [1, 2]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %key = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
  %group:2 = "tf.CollectiveAssignGroupV2"(%teams, %device, %key) : (tensor<2x2xi32>, tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
  %0 = "tf.CollectiveGatherV2"(%x, %group#0, %group#1, %key) : (tensor<4x3xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<8x3xf32>
  %1 = "tf.CollectiveReduceScatterV2"(%x, %group#0, %group#1, %key) {merge_op = "Add", final_op = "Div"} : (tensor<4x3xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  %2 = "tf.CollectivePermute"(%x, %teams) : (tensor<4x3xf32>, tensor<2x2xi32>) -> tensor<4x3xf32>
  return %0, %1, %2 : tensor<8x3xf32>, tensor<2x3xf32>, tensor<4x3xf32>
}

// XLA must know the groups.
func.func @computed_groups(%x: tensor<4xf32>, %teams: tensor<1x4xi32>) -> tensor<4xf32> {
  %0 = "tf.CrossReplicaSum"(%x, %teams) : (tensor<4xf32>, tensor<1x4xi32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
