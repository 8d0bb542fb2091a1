// RUN: tfmill opt %s -tf-to-quant

// Steps of 1/7 are not among the 15 steps of four bits, so both keep the trained grid.
func.func @three_bits(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %w = "tf.Const"() {value = dense<[0.3, 0.9]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = 0.0 : f32, max = 1.0 : f32, num_bits = 3} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.FakeQuantWithMinMaxArgs"(%w) {min = 0.0 : f32, max = 1.0 : f32, num_bits = 3} : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

func.func @computed_range(%x: tensor<2xf32>, %end: tensor<f32>) -> tensor<2xf32> {
  %start = "tf.Neg"(%end) : (tensor<f32>) -> tensor<f32>
  %0 = "tf.FakeQuantWithMinMaxVars"(%x, %start, %end) : (tensor<2xf32>, tensor<f32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
