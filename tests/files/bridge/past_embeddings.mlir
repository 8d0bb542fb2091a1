// RUN: tfmill opt %s -tf-extract-head-tail-outside-compilation
// A host op passes the embedding engine's ops, but not the device op with effects behind them.
module attributes {tf.devices = ["/job:localhost/replica:0/task:0/device:CPU:0"]} {
  func.func @main() {
    "tf_device.cluster"() ({
      "tf.First"() : () -> ()
      %0 = "tf.RecvTPUEmbeddingActivations"() {config = ""} : () -> tensor<4xf32>
      "tf.Stays"() {_xla_outside_compilation = "host"} : () -> ()
      %1 = "tf.RecvTPUEmbeddingActivations"() {config = ""} : () -> tensor<4xf32>
      "tf.Last"() : () -> ()
      "tf.Leaves"() {_xla_outside_compilation = "host"} : () -> ()
      %2 = "tf.RecvTPUEmbeddingActivations"() {config = ""} : () -> tensor<4xf32>
      tf_device.return
    }) : () -> ()
    return
  }
}
