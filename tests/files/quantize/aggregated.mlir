// RUN: tfmill opt %s -quant-convert-tf-custom-aggregator-op-to-quant-stats

// An aggregator whose own figures are read must stay.
func.func @f(%x: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<f32>) {
  %0:4 = "tf.CustomAggregator"(%x) {id = "a", min = -3.0 : f32, max = 5.0 : f32} : (tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<f32>, tensor<f32>, tensor<0xi64>)
  %1:4 = "tf.CustomAggregator"(%x) {id = "a", min = -1.0 : f32, max = 1.0 : f32} : (tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<f32>, tensor<f32>, tensor<0xi64>)
  return %0#0, %1#2 : tensor<3x2xf32>, tensor<f32>
}
