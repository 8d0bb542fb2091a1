// RUN: tfmill opt %s -quant-quantize-weights=min-num-elements-for-weights=4 -quant-propagate-quantize-type

// Only the rows that are looked up are widened. A constant that is merely added stays in float.
func.func @f(%ids: tensor<2xi32>) -> tensor<2x2xf32> {
  %table = "tf.Const"() {value = dense<[[1.0, -2.0], [0.5, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %offsets = "tf.Const"() {value = dense<[[0.1, 0.2], [0.3, 0.4]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.GatherV2"(%table, %ids, %axis) : (tensor<2x2xf32>, tensor<2xi32>, tensor<i32>) -> tensor<2x2xf32>
  %1 = "tf.AddV2"(%0, %offsets) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}
