// RUN: tfmill opt %s -tfrt-convert-ref-variables -optimize-tf-for-tfrt
// The first copy is used at once. The second shares the variable's memory, and so sees the write.
!ref = tensor<!tf_type.f32ref>
func.func @main() -> tensor<f32> {
  %v = "tf.VariableV2"() {device = "/device:GPU:0", shape = #tf_type.shape<>, shared_name = "count"} : () -> !ref
  %early = "tf.Identity"(%v) : (!ref) -> tensor<f32>
  %late = "tf.Identity"(%v) : (!ref) -> tensor<f32>
  %step = "tf.Neg"(%early) : (tensor<f32>) -> tensor<f32>
  %0 = "tf.AssignAdd"(%v, %step) : (!ref, tensor<f32>) -> !ref
  %1 = "tf.Abs"(%late) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
