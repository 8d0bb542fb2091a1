// RUN: tfmill opt %s -tf-resource-device-inference -tf-promote-var-handles-to-args
// The callee learns its variable's device.
!f32 = tensor<f32>
!variable = tensor<!tf_type.resource<tensor<f32>>>
!handle = tensor<!tf_type.resource>

func.func @main() -> !f32 {
  %v = "tf.VarHandleOp"() {shared_name = "v", device = "/GPU:1"} : () -> !variable
  %iterator = "tf.AnonymousIteratorV3"() {output_shapes = [#tf_type.shape<>], output_types = [f32]} : () -> !handle
  %0 = call @read(%v) : (!variable) -> !f32
  return %0 : !f32
}
func.func private @read(%v: !variable) -> !f32 {
  %copy = "tf.Identity"(%v) : (!variable) -> !variable
  %0 = "tf.ReadVariableOp"(%copy) : (!variable) -> !f32
  return %0 : !f32
}
