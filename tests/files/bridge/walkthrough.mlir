// RUN: tfmill opt %s -tf-replicated-clustering-bridge-v2 -tfrt-lower-cluster-to-runtime-ops-tpu -tf-dialect-to-executor-v2
// The model of docs/bridge.md: two replicas add their inputs to their copies of a variable.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %v0: tensor<!tf_type.resource<tensor<4xf32>>>, %v1: tensor<!tf_type.resource<tensor<4xf32>>>) -> (tensor<4xf32>, tensor<4xf32>) {
    "tf.TPUReplicateMetadata"() {_tpu_replicate = "step", num_replicas = 2} : () -> ()
    %x = "tf.TPUReplicatedInput"(%x0, %x1) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %v = "tf.TPUReplicatedInput"(%v0, %v1) {is_mirrored_variable = true} : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<!tf_type.resource<tensor<4xf32>>>
    "tf.AssignAddVariableOp"(%v, %x) {_tpu_replicate = "step"} : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
    %y = "tf.Tanh"(%x) {_tpu_replicate = "step"} : (tensor<4xf32>) -> tensor<4xf32>
    %y0, %y1 = "tf.TPUReplicatedOutput"(%y) : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
    return %y0, %y1 : tensor<4xf32>, tensor<4xf32>
  }
}
