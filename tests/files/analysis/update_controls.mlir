// RUN: tfmill opt %s -tf-functional-to-executor-conversion -tf-executor-split-into-island-per-op -tf-executor-update-control-dependencies
// Parallel branches do not wait for each other, but the ops of one branch keep their order.
func.func @main() {
  "tf.First"() {_parallel_execution_ids = "p0:0"} : () -> ()
  "tf.Beside"() {_parallel_execution_ids = "p0:1"} : () -> ()
  "tf.Second"() {_parallel_execution_ids = "p0:0"} : () -> ()
  "tf.Last"() : () -> ()
  return
}
