// RUN: tfmill opt %s -tf-hoist-broadcast-read -tf-hoist-replicate-invariant-resource-writes -tf-replicate-invariant-op-hoisting -tf-dialect-to-executor-v2
// Nothing leaves the replicate: an op is placed by replica, or a copy of its handle is in the way.
// Each replica's ops then get that replica's device.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%v: !var {tf.device = "/device:CPU:0"}, %w: !var {tf.device = "/device:CPU:0"}, %x: tensor<f32>) {
  tf_device.replicate {devices = {TPU_REPLICATED_HOST_0 = ["/task:0/device:CPU:0", "/task:1/device:CPU:0"]}, n = 2 : i32} {
    %placed = "tf.Neg"(%x) {device = "TPU_REPLICATED_HOST_0"} : (tensor<f32>) -> tensor<f32>
    %copy = "tf.Identity"(%v) {device = "TPU_REPLICATED_HOST_0"} : (!var) -> !var
    "tf.AssignAddVariableOp"(%copy, %placed) : (!var, tensor<f32>) -> ()
    %new = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
    "tf.AssignVariableOp"(%w, %new) {device = "TPU_REPLICATED_HOST_0"} : (!var, tensor<f32>) -> ()
    tf_device.return
  }
  return
}
