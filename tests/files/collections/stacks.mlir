// RUN: tfmill opt %s -tf-stack-ops-decomposition -tf-promote-resources-to-args -canonicalize
// What is pushed last is popped first.
!f32 = tensor<f32>
!int = tensor<i32>
!handle = tensor<!tf_type.resource>

func.func @main() -> !f32 {
  %bound = arith.constant dense<3> : !int
  %first = arith.constant dense<1.5> : !f32
  %second = arith.constant dense<2.5> : !f32
  %stack = "tf.StackV2"(%bound) {elem_type = f32} : (!int) -> !handle
  %0 = "tf.StackPushV2"(%stack, %first) : (!handle, !f32) -> !f32
  %1 = "tf.StackPushV2"(%stack, %second) : (!handle, !f32) -> !f32
  %2 = "tf.StackPopV2"(%stack) : (!handle) -> !f32
  return %2 : !f32
}
