// RUN: tfmill opt %s -tf-outside-compiled-to-host-launch -tf-device-host-launch-to-outside-compiled -tf-tpu-host-computation-expansion -tf-merge-control-flow -tf-mark-ops-for-outside-compilation -tf-extract-head-tail-outside-compilation -tf-extract-outside-compilation -verify-no-outside-compilation-markers
// A head, a tail, and two branches on one predicate of which one has an op that XLA lacks.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%x: tensor<4xf32>, %p: tensor<i1>) -> tensor<4xf32> {
    %r = "tf_device.cluster"() ({
      %copy = "tf.Identity"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      %head = "tf.Sin"(%copy) {_xla_outside_compilation = "0"} : (tensor<4xf32>) -> tensor<4xf32>
      %q = "tf.LogicalNot"(%p) : (tensor<i1>) -> tensor<i1>
      %0 = "tf.IfRegion"(%q) ({
        %cos = "tf.Cos"(%head) : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%cos) : (tensor<4xf32>) -> ()
      }, {
        "tf.Yield"(%head) : (tensor<4xf32>) -> ()
      }) {is_stateless = true} : (tensor<i1>) -> tensor<4xf32>
      %1 = "tf.IfRegion"(%q) ({
        %custom = "tf.Custom"(%0) : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%custom) : (tensor<4xf32>) -> ()
      }, {
        "tf.Yield"(%0) : (tensor<4xf32>) -> ()
      }) {is_stateless = false} : (tensor<i1>) -> tensor<4xf32>
      %tail = "tf.Exp"(%1) {_xla_outside_compilation = "0"} : (tensor<4xf32>) -> tensor<4xf32>
      tf_device.return %tail : tensor<4xf32>
    }) {allow_soft_placement = true, num_cores_per_replica = 1, topology = "", device_assignment = []} : () -> tensor<4xf32>
    return %r : tensor<4xf32>
  }
}
