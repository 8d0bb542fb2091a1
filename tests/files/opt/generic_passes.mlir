// RUN: tfmill opt %s -inline -cse
func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @recursive(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @recursive(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %0 = call @twice(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = call @twice(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = call @recursive(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %1, %2 : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

func.func @random_draws_stay_apart(%shape: tensor<1xi32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = "tf.RandomUniform"(%shape) : (tensor<1xi32>) -> tensor<?xf32>
  %1 = "tf.RandomUniform"(%shape) : (tensor<1xi32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}
