// RUN: tfmill opt %s -tf-test-side-effect-analysis -tf-resource-analyzer-test
// A write through the argument of a loop is a write to the variable that the loop is given.
!f32 = tensor<f32>
!bool = tensor<i1>
!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @main(%more: !bool, %x: !f32) {
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !variable
  %0 = "tf.WhileRegion"(%v) ({
  ^bb0(%carried: !variable):
    "tf.Yield"(%more) : (!bool) -> ()
  }, {
  ^bb0(%carried: !variable):
    "tf.AssignVariableOp"(%carried, %x) : (!variable, !f32) -> ()
    "tf.Yield"(%carried) : (!variable) -> ()
  }) {is_stateless = false} : (!variable) -> !variable
  %1 = "tf.ReadVariableOp"(%v) : (!variable) -> !f32
  return
}
