// RUN: tfmill opt %s -tf-saved-model-lift-variables -tf-saved-model-prune-initializers

!handle = tensor<!tf_type.resource<tensor<f32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@restore]} : () -> ()

  func.func @restore() attributes {tf_saved_model.exported_names = ["restore"], tf_saved_model.initializer_type = "restore_op"} {
    %value = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
    %gain = "tf.VarHandleOp"() {shared_name = "gain"} : () -> !handle
    "tf.AssignVariableOp"(%gain, %value) : (!handle, tensor<f32>) -> ()
    return
  }

  func.func @serve() -> (tensor<f32> {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["serve"]} {
    %gain = "tf.VarHandleOp"() {shared_name = "gain"} : () -> !handle
    %0 = "tf.ReadVariableOp"(%gain) : (!handle) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
