// RUN: tfmill opt %s -split-input-file -tf-dialect-to-executor-v2=overlap-iterations
// Each variable gets a token, and the condition, which reads one of them, waits for the tokens.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%a: !var, %b: !var, %x: tensor<f32>) {
  %0:3 = "tf.While"(%a, %b, %x) {cond = @below, body = @step, is_stateless = false} : (!var, !var, tensor<f32>) -> (!var, !var, tensor<f32>)
  return
}
func.func private @below(%a: !var, %b: !var, %x: tensor<f32>) -> tensor<i1> {
  %0 = "tf.ReadVariableOp"(%a) : (!var) -> tensor<f32>
  %1 = "tf.Less"(%0, %x) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %1 : tensor<i1>
}
func.func private @step(%a: !var, %b: !var, %x: tensor<f32>) -> (!var, !var, tensor<f32>) {
  "tf.AssignAddVariableOp"(%a, %x) : (!var, tensor<f32>) -> ()
  "tf.AssignSubVariableOp"(%b, %x) : (!var, tensor<f32>) -> ()
  return %a, %b, %x : !var, !var, tensor<f32>
}

// -----
// Left alone: one loop swaps its variables, and the other is given one variable twice.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%a: !var, %b: !var, %x: tensor<f32>) {
  %0:3 = "tf.While"(%a, %b, %x) {cond = @first, body = @swap, is_stateless = false} : (!var, !var, tensor<f32>) -> (!var, !var, tensor<f32>)
  %1:3 = "tf.While"(%a, %a, %x) {cond = @second, body = @keep, is_stateless = false} : (!var, !var, tensor<f32>) -> (!var, !var, tensor<f32>)
  return
}
func.func private @first(%a: !var, %b: !var, %x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
func.func private @second(%a: !var, %b: !var, %x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
func.func private @swap(%a: !var, %b: !var, %x: tensor<f32>) -> (!var, !var, tensor<f32>) {
  "tf.AssignVariableOp"(%a, %x) : (!var, tensor<f32>) -> ()
  return %b, %a, %x : !var, !var, tensor<f32>
}
func.func private @keep(%a: !var, %b: !var, %x: tensor<f32>) -> (!var, !var, tensor<f32>) {
  "tf.AssignVariableOp"(%b, %x) : (!var, tensor<f32>) -> ()
  return %a, %b, %x : !var, !var, tensor<f32>
}
