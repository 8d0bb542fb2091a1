// RUN: tfmill opt %s -tf-xla-broadcast -tf-xla-inline-device-ops
// Three replicas get zeros, and the sum gives all four the weight.
module attributes {tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1", "/job:w/replica:0/task:0/device:TPU:2", "/job:w/replica:0/task:0/device:TPU:3"]} {
  func.func @main(%w: tensor<4xf32>) {
    tf_device.replicate {n = 4 : i32} {
      "tf_device.cluster"() ({
        "tf.Use"(%w) : (tensor<4xf32>) -> ()
        tf_device.return
      }) {num_cores_per_replica = 1, topology = "", device_assignment = []} : () -> ()
    }
    return
  }
}
