// RUN: tfmill opt %s -tf-restore-splitting -tf-restore-pruning -tf-restore-merging -canonicalize
// One op reads the two tensors that are used. Another checkpoint, or one saved since, is read apart.
func.func @main(%path: tensor<!tf_type.string>, %other: tensor<!tf_type.string>) -> (tensor<f32>, tensor<i32>, tensor<i32>, tensor<i32>) {
  %pair = "tf.Const"() {value = dense<["unused", "scale"]> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
  %wholes = "tf.Const"() {value = dense<""> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
  %step = "tf.Const"() {value = dense<"step"> : tensor<1x!tf_type.string>} : () -> tensor<1x!tf_type.string>
  %whole = "tf.Const"() {value = dense<""> : tensor<1x!tf_type.string>} : () -> tensor<1x!tf_type.string>
  %0:2 = "tf.RestoreV2"(%path, %pair, %wholes) : (tensor<!tf_type.string>, tensor<2x!tf_type.string>, tensor<2x!tf_type.string>) -> (tensor<f32>, tensor<f32>)
  %1 = "tf.RestoreV2"(%other, %step, %whole) : (tensor<!tf_type.string>, tensor<1x!tf_type.string>, tensor<1x!tf_type.string>) -> tensor<i32>
  %2 = "tf.RestoreV2"(%path, %step, %whole) : (tensor<!tf_type.string>, tensor<1x!tf_type.string>, tensor<1x!tf_type.string>) -> tensor<i32>
  "tf.SaveV2"(%path, %step, %whole, %1) : (tensor<!tf_type.string>, tensor<1x!tf_type.string>, tensor<1x!tf_type.string>, tensor<i32>) -> ()
  %3 = "tf.RestoreV2"(%path, %step, %whole) : (tensor<!tf_type.string>, tensor<1x!tf_type.string>, tensor<1x!tf_type.string>) -> tensor<i32>
  return %0#1, %1, %2, %3 : tensor<f32>, tensor<i32>, tensor<i32>, tensor<i32>
}
