// RUN: tfmill opt %s -quant-merge-initializer-function-ops-to-main

module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@load]} : () -> ()
  func.func @load(%path: tensor<!tf_type.string> {tf_saved_model.index_path = ["path"]}) attributes {tf_saved_model.exported_names = ["load"], tf_saved_model.initializer_type = "restore_op"} {
    tf_executor.graph {
      %done = tf_executor.island wraps "tf.PrintV2"(%path) : (tensor<!tf_type.string>) -> ()
      tf_executor.fetch %done : !tf_executor.control
    }
    return
  }
  func.func @main(%x: tensor<f32> {tf_saved_model.index_path = ["x"]}) attributes {tf.entry_function = {inputs = "x:0", outputs = ""}, tf_saved_model.exported_names = ["main"]} {
    tf_executor.graph {
      tf_executor.fetch
    }
    return
  }
}
