// RUN: tfmill opt %s -quant-merge-save-function-ops-to-main -quant-merge-duplicate-resource-ops

// Both graphs name one variable. Its namesake in another container is another one.
func.func @main() -> tensor<f32> attributes {tf.entry_function = {inputs = "", outputs = "y:0"}} {
  %y = tf_executor.graph {
    %a:2 = tf_executor.island wraps "tf.VarHandleOp"() {shared_name = "gain"} : () -> tensor<!tf_type.resource<tensor<f32>>>
    %b:2 = tf_executor.island wraps "tf.VarHandleOp"() {container = "other", shared_name = "gain"} : () -> tensor<!tf_type.resource<tensor<f32>>>
    %0:2 = tf_executor.island wraps "tf.ReadVariableOp"(%a#0) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
    %1 = tf_executor.island wraps "tf.AssignVariableOp"(%b#0, %0#0) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
    tf_executor.fetch %0#0, %1 : tensor<f32>, !tf_executor.control
  }
  return %y : tensor<f32>
}

func.func private @tf_quant__save(%file: tensor<!tf_type.string>) {
  tf_executor.graph {
    %a:2 = tf_executor.island wraps "tf.VarHandleOp"() {shared_name = "gain"} : () -> tensor<!tf_type.resource<tensor<f32>>>
    %0:2 = tf_executor.island wraps "tf.ReadVariableOp"(%a#0) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
    %1:2 = tf_executor.island wraps "tf.AsString"(%0#0) : (tensor<f32>) -> tensor<!tf_type.string>
    %2 = tf_executor.island wraps "tf.WriteFile"(%file, %1#0) : (tensor<!tf_type.string>, tensor<!tf_type.string>) -> ()
    tf_executor.fetch %2 : !tf_executor.control
  }
  return
}
