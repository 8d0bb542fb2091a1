// RUN: tfmill opt %s -tf-lower-to-mlprogram-and-hlo

module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {sym_name = "total", is_mutable, type = tensor<2xf32>, value = dense<1.0> : tensor<2xf32>} : () -> ()
  func.func @accumulate(%x: tensor<2xf32> {tf_saved_model.index_path = [0]},
                        %total: tensor<!tf_type.resource<tensor<2xf32>>> {tf_saved_model.bound_input = @total})
      -> (tensor<2xf32> {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["add"]} {
    "tf.AssignAddVariableOp"(%total, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    %0 = "tf.ReadVariableOp"(%total) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}
