// RUN: tfmill opt %s -split-input-file -tf-tpu-validate-inputs -tf-xla-validate-inputs -verify-clustering-pass -verify-input-dialect-to-executor-pass -cluster-tf-ops-by-host
// One located error for each part.
func.func @too_few_inputs(%x: tensor<4xf32>) {
  tf_executor.graph {
    %m = tf_executor.island wraps "tf.TPUReplicateMetadata"() {_tpu_replicate = "c", num_replicas = 2} : () -> ()
    %0:2 = tf_executor.island wraps "tf.TPUReplicatedInput"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %1:2 = tf_executor.island wraps "tf.Sin"(%0#0) {_tpu_replicate = "c"} : (tensor<4xf32>) -> tensor<4xf32>
    tf_executor.fetch
  }
  return
}
// -----
func.func @compiled_entry() attributes {tf.entry_function = {}, _xla_compile_device_type = "CPU"} {
  return
}
// -----
func.func @foreign() {
  %0 = arith.constant 1 : i32
  return
}
// -----
func.func @bad_device() {
  "tf.NoOp"() {device = "/task:one"} : () -> ()
  return
}
