// RUN: tfmill opt %s
func.func @two_faults(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x : (tensor<f32>) -> tensor<f32>
  %1 = "tf.Abs"(%0) : (tensor<f32>) -> tensor<f32>
  %2 = "tf.Abs"(%x) {a = 1, a = 2} : (tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

func.func @in_the_header(%x: tensor<3f32>) {
  return
}

func.func @wrong_type(%x: tensor<f32>) -> tensor<i32> {
  return %x : tensor<i32>
}
