// RUN: tfmill opt %s -tf-extract-tpu-copy-with-dynamic-shape-op -tf-tpu-annotate-dynamic-shape-inputs
// The copy moves to the TPU, and the function's argument gets a bound.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%x: tensor<8xi32>, %n: tensor<i32>) {
    %0 = "tf_device.launch"() ({
      %c = "tf.TPUCopyWithDynamicShape"(%x, %n) {operandSegmentSizes = array<i32: 1, 1>} : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
      tf_device.return %c : tensor<8xi32>
    }) {device = "/job:w/replica:0/task:0/device:CPU:0"} : () -> tensor<8xi32>
    %1 = "tf.TPUAnnotateTensorsWithDynamicShape"(%0) : (tensor<8xi32>) -> tensor<8xi32>
    "tf_device.cluster_func"(%1) {func = @f} : (tensor<8xi32>) -> ()
    return
  }
  func.func private @f(%x: tensor<8xi32>) {
    return
  }
}
