// RUN: tfmill opt %s -tfl-raise-custom-ops=test-raise-tf-targets=tf.FakeQuantWithMinMaxArgs -tfl-prepare-tf

// Three bits have seven steps, whatever stores them.
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -2.0 : f32, max = 12.0 : f32, num_bits = 3} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
