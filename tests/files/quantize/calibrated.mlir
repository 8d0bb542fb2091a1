// RUN: tfmill opt %s -tfl-prefer-integer-kernels "-tfl-prepare-quantize=quantize-signed=true post-training-quantize=true" -tfl-correct-biases -tfl-quantize -tfl-modify-io-nodes=test-io-types=uint8,int8 -tfl-post-quantize=emit-quant-adaptor-ops=true

// 0.5 rounds to 0, which takes 0.5 * 4 from the first sum: its bias becomes 2. The second bias
// would overflow, so its weights get a coarser scale. The sine has no integer kernel.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %0 = "quantfork.stats"(%x) {layerStats = dense<[0.0, 255.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %w = arith.constant dense<[[127.0, 0.5], [1.0e-12, 0.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[0.0, 100.0]> : tensor<2xf32>
  %1 = "tfl.fully_connected"(%0, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT", _tfl_input_means = dense<[1.0, 4.0]> : tensor<2xf32>} : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  %2 = "quantfork.stats"(%1) {layerStats = dense<[0.0, 510.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %3 = "tfl.sin"(%2) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %4 = "quantfork.stats"(%3) {layerStats = dense<[-1.0, 1.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %5 = "tfl.square"(%4) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %6 = "quantfork.stats"(%5) {layerStats = dense<[0.0, 1.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %7 = "tfl.logistic"(%6) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %7 : tensor<1x2xf32>
}
