// RUN: tfmill opt %s -split-input-file -tf-device-mark-input-output-aliases -tf-tpu-sharding-identification
// The second cluster's old value is still needed, so it gets a function of its own without an alias.
// The sharding is found through a sum over the replicas and a branch.
!var = tensor<!tf_type.resource<tensor<4xf32>>>
func.func @main(%v: !var, %p: tensor<i1>) -> tensor<4xf32> {
  %0 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<4xf32>
  %1 = "tf_device.cluster_func"(%0, %p) {func = @update, num_cores_per_replica = 2, use_spmd_for_xla_partitioning = true} : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
  "tf.AssignVariableOp"(%v, %1) : (!var, tensor<4xf32>) -> ()
  %2 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<4xf32>
  %3 = "tf_device.cluster_func"(%2, %p) {func = @update, num_cores_per_replica = 2, use_spmd_for_xla_partitioning = true} : (tensor<4xf32>, tensor<i1>) -> tensor<4xf32>
  "tf.AssignVariableOp"(%v, %3) : (!var, tensor<4xf32>) -> ()
  return %2 : tensor<4xf32>
}
func.func private @update(%old: tensor<4xf32>, %p: tensor<i1>) -> tensor<4xf32> {
  %groups = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %sum = "tf.XlaAllReduce"(%old, %groups) {mode = "CrossReplica", reduce_op = "Add"} : (tensor<4xf32>, tensor<1x2xi32>) -> tensor<4xf32>
  %new = "tf.IfRegion"(%p) ({
    %cut = "tf.XlaSharding"(%sum) {_XlaSharding = "{devices=[2]0,1}", _XlaShardingV2 = "{devices=[2]<=[2]}"} : (tensor<4xf32>) -> tensor<4xf32>
    "tf.Yield"(%cut) : (tensor<4xf32>) -> ()
  }, {
    "tf.Yield"(%sum) : (tensor<4xf32>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> tensor<4xf32>
  return %new : tensor<4xf32>
}

// -----
// A variable cannot be updated in place in another sharding.
!var = tensor<!tf_type.resource<tensor<4xf32>>>
func.func @main(%v: !var) {
  %0 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<4xf32>
  %1 = "tf_device.cluster_func"(%0) {func = @update, num_cores_per_replica = 2} : (tensor<4xf32>) -> tensor<4xf32>
  "tf.AssignVariableOp"(%v, %1) : (!var, tensor<4xf32>) -> ()
  return
}
func.func private @update(%old: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.XlaSharding"(%old) {_XlaSharding = "{devices=[2]0,1}"} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.XlaSharding"(%0) {_XlaSharding = "{devices=[2]1,0}"} : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
