// RUN: tfmill opt %s -tf-canonicalize-compile-and-replicate-attributes -tf-tpu-partitioned-op-conversion -tf-tpu-reorder-replicate-partitioned-inputs -tf-tpu-cluster-formation -tf-tpu-identity-pruning -tf-tpu-cleanup-cluster-attributes -tf-device-constant-sinking -tf-device-cluster-outlining -tf-tpu-sharding-identification -tf-tpu-resource-partition -tf-annotate-parameter-replication
// The user between the cluster's ops moves past it, and each replica joins its own parts.
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  "tf.TPUReplicateMetadata"() {_tpu_replicate = "c", num_replicas = 2, num_cores_per_replica = 2, use_spmd_for_xla_partitioning = true} : () -> ()
  %k = "tf.Const"() {value = dense<2.0> : tensor<4xf32>} : () -> tensor<4xf32>
  %p = "tf.TPUPartitionedInput"(%a, %a) {partition_dim = -1} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %q = "tf.TPUPartitionedInput"(%b, %b) {partition_dim = -1} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %x = "tf.TPUReplicatedInput"(%p, %q) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %0 = "tf.Mul"(%x, %k) {_tpu_replicate = "c"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1:2 = "tf.TPUReplicatedOutput"(%0) : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  %2 = "tf.Identity"(%a) {_tpu_replicate = "c"} : (tensor<4xf32>) -> tensor<4xf32>
  %3 = "tf.XlaSharding"(%2) {_tpu_replicate = "c", _XlaSharding = "{devices=[2]0,1}"} : (tensor<4xf32>) -> tensor<4xf32>
  return %1#1 : tensor<4xf32>
}
