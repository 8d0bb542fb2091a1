// RUN: tfmill opt %s -tf-executor-to-tfrt-pipeline | tfmill opt -
// The constant variable is read once; the written one is ordered by chains. The text parses again.
module attributes {tf_saved_model.semantics} {
  func.func @f(%x: tensor<4xf32> {tf_saved_model.index_path = [0]}) -> (tensor<4xf32> {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["serve"]} {
    %w = "tf.VarHandleOp"() {container = "", shared_name = "w"} : () -> tensor<!tf_type.resource<tensor<4xf32>>>
    %sum = "tf.VarHandleOp"() {container = "", shared_name = "sum"} : () -> tensor<!tf_type.resource<tensor<4xf32>>>
    %0 = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    %1 = "tf.Mul"(%x, %0) {device = "/device:GPU:0"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "tf.AssignAddVariableOp"(%sum, %1) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
    %2 = "tf.ReadVariableOp"(%sum) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    return %2 : tensor<4xf32>
  }
}
