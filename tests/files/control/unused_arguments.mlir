// RUN: tfmill opt %s -tf-remove-unused-arguments
// One argument is ignored and one is only handed back.
!f32 = tensor<f32>

func.func private @f(%ignored: !f32, %returned: !f32, %used: !f32) -> (!f32, !f32) {
  %0 = "tf.Neg"(%used) : (!f32) -> !f32
  return %returned, %0 : !f32, !f32
}
func.func @main(%a: !f32, %b: !f32, %c: !f32) -> (!f32, !f32) {
  %0:2 = call @f(%a, %b, %c) : (!f32, !f32, !f32) -> (!f32, !f32)
  return %0#0, %0#1 : !f32, !f32
}
