// RUN: tfmill opt %s -tfl-legalize-leftovers

func.func @main(%x: tensor<?x3x3xf32>, %y: tensor<2xf64>) -> (tensor<?x3x3xf32>, tensor<2xf64>) {
  %a = "tf.MatrixInverse"(%x) : (tensor<?x3x3xf32>) -> tensor<?x3x3xf32> loc("first")
  %b = "tf.MatrixInverse"(%a) {_tfl_refusal = "its formula needs sizes"} : (tensor<?x3x3xf32>) -> tensor<?x3x3xf32> loc("second")
  %c = "tf.Sharpen"(%y) : (tensor<2xf64>) -> tensor<2xf64> loc("own")
  %d = "tfl.tanh"(%c) : (tensor<2xf64>) -> tensor<2xf64> loc("wide")
  return %b, %d : tensor<?x3x3xf32>, tensor<2xf64>
}
