// RUN: tfmill opt %s -quant-insert-main-function -quant-lift-hashtable-ops-as-args -mark-functions-noinline=noinline-functions=score -quant-duplicate-shape-determining-constants -quant-unfreeze-constants=size_threshold_in_bytes=8 -quant-insert-save-op -quant-insert-restore-op -quant-remove-var-init-by-const

// The weights go into the checkpoint and the axis does not, though the sum gets its own. The table
// that has no name stays where it is.
module attributes {tf_saved_model.semantics} {
  func.func @score(%x: tensor<3x2xf32> {tf_saved_model.index_path = ["x"]}) -> (tensor<3xf32> {tf_saved_model.index_path = ["y"]}, tensor<i64> {tf_saved_model.index_path = ["n"]})
      attributes {tf.entry_function = {inputs = "x:0", outputs = "y:0,n:0"}, tf_saved_model.exported_names = ["score"]} {
    %w = "tf.Const"() {value = dense<[[1.0, -2.0], [0.5, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32> loc("kernel")
    %one = "tf.Const"() {value = dense<1> : tensor<i64>} : () -> tensor<i64>
    %0 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
    %1 = "tf.Sum"(%0, %one) : (tensor<3x2xf32>, tensor<i64>) -> tensor<3xf32>
    %words = "tf.HashTableV2"() {shared_name = "words", key_dtype = i64, value_dtype = i64} : () -> tensor<!tf_type.resource>
    %own = "tf.HashTableV2"() {key_dtype = i64, value_dtype = i64} : () -> tensor<!tf_type.resource>
    %2 = "tf.LookupTableSizeV2"(%words) : (tensor<!tf_type.resource>) -> tensor<i64>
    %3 = "tf.LookupTableFindV2"(%own, %2, %one) : (tensor<!tf_type.resource>, tensor<i64>, tensor<i64>) -> tensor<i64>
    return %1, %3 : tensor<3xf32>, tensor<i64>
  }
}
