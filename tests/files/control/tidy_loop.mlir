// RUN: tfmill opt %s -tf-hoist-loop-invariant -tf-remove-unused-while-results
// The read of `rate` leaves the loop and that of `total` stays. The idle value goes.
!f32 = tensor<f32>
!bool = tensor<i1>
!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @main(%x: !f32, %y: !f32) -> !f32 {
  %limit = "tf.Const"() {value = dense<9.0> : tensor<f32>} : () -> !f32
  %rate = "tf.VarHandleOp"() {shared_name = "rate"} : () -> !variable
  %total = "tf.VarHandleOp"() {shared_name = "total"} : () -> !variable
  %0:2 = "tf.WhileRegion"(%x, %x) ({
  ^bb0(%a: !f32, %idle: !f32):
    %more = "tf.Less"(%a, %limit) : (!f32, !f32) -> !bool
    "tf.Yield"(%more) : (!bool) -> ()
  }, {
  ^bb0(%a: !f32, %idle: !f32):
    %steady = "tf.ReadVariableOp"(%rate) : (!variable) -> !f32
    %step = "tf.Mul"(%steady, %y) : (!f32, !f32) -> !f32
    %changing = "tf.ReadVariableOp"(%total) : (!variable) -> !f32
    %next = "tf.AddV2"(%changing, %step) : (!f32, !f32) -> !f32
    "tf.AssignVariableOp"(%total, %next) : (!variable, !f32) -> ()
    %wasted = "tf.Neg"(%idle) : (!f32) -> !f32
    "tf.Yield"(%next, %wasted) : (!f32, !f32) -> ()
  }) {is_stateless = false} : (!f32, !f32) -> (!f32, !f32)
  return %0#0 : !f32
}
