// RUN: tfmill opt %s -tf-embedding-sequencing
// The lookup and the dense layer become programs of their own, joined replica by replica.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.While"(%x) {cond = @more, body = @step, is_stateless = false} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @more(tensor<4xf32>) -> tensor<i1>
func.func private @step(%x: tensor<4xf32>) -> tensor<4xf32> {
  "tf.TPUReplicateMetadata"() {_xla_compile_device_type = "TPU", _replication_info = "c", num_replicas = 2} : () -> ()
  %in = "tf.TPUReplicatedInput"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %lookup = "tf.Sin"(%in) {_xla_compile_device_type = "TPU", _replication_info = "c", _embedding_pipelining = "forward"} : (tensor<4xf32>) -> tensor<4xf32>
  %dense = "tf.Mul"(%lookup, %in) {_xla_compile_device_type = "TPU", _replication_info = "c"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %out:2 = "tf.TPUReplicatedOutput"(%dense) : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %out#0 : tensor<4xf32>
}
