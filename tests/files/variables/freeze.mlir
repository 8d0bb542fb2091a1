// RUN: tfmill opt %s -tf-references-to-resources -tf-freeze-variables -tf-saved-model-prune-initializers

// `a` and `b` reach one function, which is copied. The reference `count` is written, so it stays.
!handle = tensor<!tf_type.resource<tensor<f32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@restore]} : () -> ()

  func.func @restore() attributes {tf_saved_model.exported_names = ["restore"]} {
    %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
    %two = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
    %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !handle
    %b = "tf.VarHandleOp"() {shared_name = "b"} : () -> !handle
    %count = "tf.VariableV2"() {container = "", shape = #tf_type.shape<>, shared_name = "count"} : () -> tensor<!tf_type.f32ref>
    "tf.AssignVariableOp"(%a, %one) : (!handle, tensor<f32>) -> ()
    "tf.AssignVariableOp"(%b, %two) : (!handle, tensor<f32>) -> ()
    %0 = "tf.Assign"(%count, %one) : (tensor<!tf_type.f32ref>, tensor<f32>) -> tensor<!tf_type.f32ref>
    return
  }

  func.func @serve() -> (tensor<f32> {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["serve"]} {
    %a = "tf.VarHandleOp"() {shared_name = "a"} : () -> !handle
    %b = "tf.VarHandleOp"() {shared_name = "b"} : () -> !handle
    %count = "tf.VariableV2"() {container = "", shape = #tf_type.shape<>, shared_name = "count"} : () -> tensor<!tf_type.f32ref>
    %0 = call @read(%a) : (!handle) -> tensor<f32>
    %1 = call @read(%b) : (!handle) -> tensor<f32>
    %2 = "tf.AssignAdd"(%count, %0) : (tensor<!tf_type.f32ref>, tensor<f32>) -> tensor<!tf_type.f32ref>
    %3 = "tf.Mul"(%2, %1) : (tensor<!tf_type.f32ref>, tensor<f32>) -> tensor<f32>
    return %3 : tensor<f32>
  }

  func.func private @read(%variable: !handle) -> tensor<f32> {
    %0 = "tf.ReadVariableOp"(%variable) : (!handle) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
