// RUN: tfmill opt %s -tf-functional-to-executor-conversion -tf-executor-break-up-islands -tf-verify-for-export -tf-executor-check-control-dependencies
// Only the write to `a` waits for its read. The custom op waits for both writes.
!f32 = tensor<f32>
!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @main(%a: !variable, %b: !variable) {
  %same = "tf.Identity"(%a) : (!variable) -> !variable
  %0 = "tf.ReadVariableOp"(%a) : (!variable) -> !f32
  "tf.AssignVariableOp"(%b, %0) : (!variable, !f32) -> ()
  "tf.AssignVariableOp"(%same, %0) : (!variable, !f32) -> ()
  "tf.Custom"() : () -> ()
  return
}
