// RUN: tfmill opt %s -unfreeze-mutable-global-tensors -tfl-legalize-variables-tf -tfl-insert-call-once-op -tfl-pin-ops-with-side-effects -tfl-analyze-variables-pass

module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "last", type = tensor<?xf32>, value = dense<1.0> : tensor<1xf32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = tensor<i32>, value = dense<0> : tensor<i32>} : () -> ()

  // `last` changes its shape. `total` meets an op that has no builtin, so it stays TensorFlow's.
  func.func @exchange(%x: tensor<?xf32> {tf_saved_model.index_path = ["x"]},
                      %last: tensor<!tf_type.resource<tensor<?xf32>>> {tf_saved_model.bound_input = @last},
                      %total: tensor<!tf_type.resource<tensor<i32>>> {tf_saved_model.bound_input = @total})
      -> (tensor<?xf32> {tf_saved_model.index_path = ["y"]}) attributes {tf_saved_model.exported_names = ["exchange"]} {
    %old = "tf.ReadVariableOp"(%last) : (tensor<!tf_type.resource<tensor<?xf32>>>) -> tensor<?xf32>
    "tf.AssignVariableOp"(%last, %x) : (tensor<!tf_type.resource<tensor<?xf32>>>, tensor<?xf32>) -> ()
    %count = "tf.ResourceCountUpTo"(%total) {limit = 9 : i64} : (tensor<!tf_type.resource<tensor<i32>>>) -> tensor<i32>
    return %old : tensor<?xf32>
  }
}
