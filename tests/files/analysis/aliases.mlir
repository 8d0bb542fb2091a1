// RUN: tfmill opt %s -tf-test-resource-alias-analysis
// A copy aliases its source, and the two arguments are distinct.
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
