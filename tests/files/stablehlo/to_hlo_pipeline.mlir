// RUN: tfmill opt %s -tf-to-hlo-pipeline
// The branch gets its sizes from the caller. The op that nothing knows stays.
func.func @main(%flag: tensor<i1>, %x: tensor<2x3xf32>) -> tensor<*xf32> {
  %0 = "tf.If"(%flag, %x) {then_branch = @turn, else_branch = @fold, is_stateless = true} : (tensor<i1>, tensor<2x3xf32>) -> tensor<*xf32>
  %1 = "tf.Mine"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

func.func private @turn(%x: tensor<*xf32>) -> tensor<*xf32> {
  %order = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Transpose"(%x, %order) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

func.func private @fold(%x: tensor<*xf32>) -> tensor<*xf32> {
  %shape = "tf.Const"() {value = dense<[-1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Reshape"(%x, %shape) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
