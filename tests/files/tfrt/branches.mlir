// RUN: tfmill opt %s -tfrt-optimize-tf-control-flow-side-effect -tfrt-remove-tf-if-const-args -tfrt-merge-tf-if-ops -tfrt-deduplicate-if-result -tfrt-reorder-tf-assert -inline
// The two cases become one with a single result, though only one of them is given a constant.
func.func @merged(%i: tensor<i32>, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %unused = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Case"(%i, %x) {branches = [@sine, @cosine], is_stateless = false} : (tensor<i32>, tensor<f32>) -> tensor<f32>
  %1 = "tf.Case"(%i, %x, %unused) {branches = [@sine_of_first, @cosine_of_first], is_stateless = false} : (tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}
// Left apart: a write lies between the reads. The assertion passes a read, but not that write.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @apart(%p: tensor<i1>, %v: !var) -> (tensor<f32>, tensor<f32>) {
  %0 = "tf.If"(%p, %v) {then_branch = @read, else_branch = @read, is_stateless = false} : (tensor<i1>, !var) -> tensor<f32>
  "tf.Assert"(%p, %0) : (tensor<i1>, tensor<f32>) -> ()
  %1 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  "tf.AssignAddVariableOp"(%v, %1) : (!var, tensor<f32>) -> ()
  %2 = "tf.If"(%p, %v) {then_branch = @read, else_branch = @read, is_stateless = false} : (tensor<i1>, !var) -> tensor<f32>
  return %0, %2 : tensor<f32>, tensor<f32>
}
func.func private @read(%v: !var) -> tensor<f32> {
  %0 = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @sine(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @sine_of_first(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @cosine(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @cosine_of_first(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
