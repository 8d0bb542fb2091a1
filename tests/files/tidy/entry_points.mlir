// RUN: tfmill opt %s -tf-saved-model-add-functions-for-exported-names -tf-saved-model-convert-session-initializer-to-function -tf-strip-saved-module-metadata
// Each exported name, and the initializer, becomes a plain public function.
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@restore]} : () -> ()
  func.func @restore() attributes {tf_saved_model.exported_names = ["__restore"]} {
    return
  }
  func.func @serve(%x: tensor<f32> {tf_saved_model.index_path = ["x"]})
      -> (tensor<f32> {tf_saved_model.index_path = ["y"]})
      attributes {tf_saved_model.exported_names = ["serve", "predict"]} {
    return %x : tensor<f32>
  }
}
