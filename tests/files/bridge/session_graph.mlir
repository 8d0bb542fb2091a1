// RUN: tfmill opt %s -tf-replicated-clustering-bridge-v1 -tfrt-lower-cluster-to-runtime-ops-tpu -tf-dialect-to-executor-v1
// Only the TPU islands are merged and clustered; the rest stays a graph throughout.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    %r = tf_executor.graph {
      %m = tf_executor.island wraps "tf.TPUReplicateMetadata"() {_tpu_replicate = "c", num_replicas = 1} : () -> ()
      %0:2 = tf_executor.island wraps "tf.TPUReplicatedInput"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      %1:2 = tf_executor.island(%m) wraps "tf.Sin"(%0#0) {_tpu_replicate = "c"} : (tensor<4xf32>) -> tensor<4xf32>
      %2:2 = tf_executor.island wraps "tf.TPUReplicatedOutput"(%1#0) : (tensor<4xf32>) -> tensor<4xf32>
      %3:2 = tf_executor.island wraps "tf.Cos"(%2#0) : (tensor<4xf32>) -> tensor<4xf32>
      tf_executor.fetch %3#0 : tensor<4xf32>
    }
    return %r : tensor<4xf32>
  }
}
