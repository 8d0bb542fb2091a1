// RUN: tfmill opt %s -tf-drop-idle-variables

!handle = tensor<!tf_type.resource<tensor<i64>>>

// Only the seed goes: the count is given out, and the step goes into the count.
func.func @main() -> tensor<i64> {
  %seed = "tf.VarHandleOp"() {container = "", shared_name = "seed"} : () -> !handle
  %step = "tf.VarHandleOp"() {container = "", shared_name = "step"} : () -> !handle
  %count = "tf.VarHandleOp"() {container = "", shared_name = "count"} : () -> !handle
  %0 = "tf.ReadVariableOp"(%seed) : (!handle) -> tensor<i64>
  %1 = "tf.Neg"(%0) : (tensor<i64>) -> tensor<i64>
  "tf.AssignVariableOp"(%seed, %1) : (!handle, tensor<i64>) -> ()
  %2 = "tf.ReadVariableOp"(%count) : (!handle) -> tensor<i64>
  %3 = "tf.ReadVariableOp"(%step) : (!handle) -> tensor<i64>
  %4 = "tf.Neg"(%3) : (tensor<i64>) -> tensor<i64>
  "tf.AssignVariableOp"(%step, %4) : (!handle, tensor<i64>) -> ()
  "tf.AssignVariableOp"(%count, %4) : (!handle, tensor<i64>) -> ()
  return %2 : tensor<i64>
}
