// RUN: tfmill opt %s -tf-saved-model-asset-sinking=saved-model-dir=model -tf-saved-model-optimize-global-tensors -tf-saved-model-freeze-global-tensors=allow-mutable-tensors=true -tf-saved-model-lower-globals-to-mlprogram

// `gain` is only read and becomes a constant, `last` becomes a global, and `spare` goes.
!handle = tensor<!tf_type.resource<tensor<f32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.asset"() {filename = "assets/words.txt", sym_name = "words"} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "gain", type = tensor<f32>, value = dense<2.0> : tensor<f32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "last", type = tensor<f32>, value = dense<0.0> : tensor<f32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "spare", type = tensor<f32>, value = dense<0.0> : tensor<f32>} : () -> ()

  func.func @step(
      %gain: !handle {tf_saved_model.bound_input = @gain},
      %last: !handle {tf_saved_model.bound_input = @last},
      %words: tensor<!tf_type.string> {tf_saved_model.bound_input = @words}
  ) -> (tensor<!tf_type.string> {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["step"]} {
    %0 = "tf.ReadVariableOp"(%gain) : (!handle) -> tensor<f32>
    "tf.AssignVariableOp"(%last, %0) : (!handle, tensor<f32>) -> ()
    return %words : tensor<!tf_type.string>
  }
}
