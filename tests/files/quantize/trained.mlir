// RUN: tfmill opt %s -tfl-legalize-tf -tfl-fold-quantized-weights -tfl-propagate-qsv -tfl-bias-quantizer

// The scales follow their axis through the transposition, and the input's through the reshape.
func.func @f(%x: tensor<2xf32>) -> tensor<1x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 600.0]]> : tensor<2x2xf32>
  %min = arith.constant dense<[-127.0, -254.0]> : tensor<2xf32>
  %max = arith.constant dense<[127.0, 254.0]> : tensor<2xf32>
  %order = arith.constant dense<[1, 0]> : tensor<2xi32>
  %shape = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tf.FakeQuantWithMinMaxVarsPerChannel"(%w, %min, %max) {narrow_range = true} : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %1 = "tfl.transpose"(%0, %order) : (tensor<2x2xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  %2 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = 0.0 : f32, max = 127.5 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  %3 = "tfl.reshape"(%2, %shape) : (tensor<2xf32>, tensor<2xi32>) -> tensor<1x2xf32>
  %4 = "tfl.fully_connected"(%3, %1, %max) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  return %4 : tensor<1x2xf32>
}
