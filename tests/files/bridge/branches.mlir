// RUN: tfmill opt %s -tf-parallel-execute-to-islands -tf-launch-to-device-attribute -tf-replica-id-to-device-ordinal
// The branch that gives nothing is fetched, so that it still runs.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%ids: tensor<4xi32>, %mode: tensor<!tf_type.string>, %x: tensor<4xf32>) -> tensor<4xf32> {
    %r = tf_executor.graph {
      %0:2 = tf_executor.island wraps "tf_device.parallel_execute"() ({
        "tf_device.launch"() ({
          "tf.EnqueueTPUEmbeddingIntegerBatch"(%ids, %mode) {_xla_replica_id = 3} : (tensor<4xi32>, tensor<!tf_type.string>) -> ()
          tf_device.return
        }) {device = "/job:w/replica:0/task:0/device:CPU:0"} : () -> ()
        tf_device.return
      }, {
        %1 = "tf.Sin"(%x) : (tensor<4xf32>) -> tensor<4xf32>
        tf_device.return %1 : tensor<4xf32>
      }) : () -> tensor<4xf32>
      tf_executor.fetch %0#0 : tensor<4xf32>
    }
    return %r : tensor<4xf32>
  }
}
