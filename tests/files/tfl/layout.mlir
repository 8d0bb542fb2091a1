// RUN: tfmill opt %s -tfl-layout

// Neither transpose behind the fork could move by itself.
func.func @fork(%x: tensor<1x4x5x2xf32>, %gate: tensor<2x1x1xf32>) -> (tensor<1x4x5x2xf32>, tensor<1x4x5x2xf32>) {
  %first = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %last = arith.constant dense<[0, 2, 3, 1]> : tensor<4xi32>
  %planes = "tfl.transpose"(%x, %first) : (tensor<1x4x5x2xf32>, tensor<4xi32>) -> tensor<1x2x4x5xf32>
  %a = "tfl.tanh"(%planes) : (tensor<1x2x4x5xf32>) -> tensor<1x2x4x5xf32>
  %b = "tfl.mul"(%planes, %gate) {fused_activation_function = "NONE"} : (tensor<1x2x4x5xf32>, tensor<2x1x1xf32>) -> tensor<1x2x4x5xf32>
  %y = "tfl.transpose"(%a, %last) : (tensor<1x2x4x5xf32>, tensor<4xi32>) -> tensor<1x4x5x2xf32>
  %z = "tfl.transpose"(%b, %last) : (tensor<1x2x4x5xf32>, tensor<4xi32>) -> tensor<1x4x5x2xf32>
  return %y, %z : tensor<1x4x5x2xf32>, tensor<1x4x5x2xf32>
}

// The tanh turns. The split does not, as each of its results would need a transpose.
func.func @part_of_a_region(%x: tensor<1x4x5x3xf32>) -> (tensor<1x4x5x3xf32>, tensor<1x1x4x5xf32>, tensor<1x2x4x5xf32>) {
  %first = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %last = arith.constant dense<[0, 2, 3, 1]> : tensor<4xi32>
  %sizes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %axis = arith.constant dense<1> : tensor<i32>
  %planes = "tfl.transpose"(%x, %first) : (tensor<1x4x5x3xf32>, tensor<4xi32>) -> tensor<1x3x4x5xf32>
  %a = "tfl.tanh"(%planes) : (tensor<1x3x4x5xf32>) -> tensor<1x3x4x5xf32>
  %y = "tfl.transpose"(%a, %last) : (tensor<1x3x4x5xf32>, tensor<4xi32>) -> tensor<1x4x5x3xf32>
  %parts:2 = "tfl.split_v"(%a, %sizes, %axis) {num_splits = 2 : i32} : (tensor<1x3x4x5xf32>, tensor<2xi32>, tensor<i32>) -> (tensor<1x1x4x5xf32>, tensor<1x2x4x5xf32>)
  return %y, %parts#0, %parts#1 : tensor<1x4x5x3xf32>, tensor<1x1x4x5xf32>, tensor<1x2x4x5xf32>
}

// A softmax across what would no longer be the last axis stays.
func.func @last_axis(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %swap = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %a = "tfl.transpose"(%x, %swap) : (tensor<2x3x4xf32>, tensor<3xi32>) -> tensor<2x4x3xf32>
  %b = "tfl.softmax"(%a) {beta = 1.0 : f32} : (tensor<2x4x3xf32>) -> tensor<2x4x3xf32>
  %y = "tfl.transpose"(%b, %swap) : (tensor<2x4x3xf32>, tensor<3xi32>) -> tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}

func.func @scales_follow_their_axis(%x: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %swap = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %a = "tfl.transpose"(%x, %swap) : (tensor<?x?x2xf32>, tensor<3xi32>) -> tensor<?x2x?xf32>
  %q = "tfl.quantize"(%a) {qtype = tensor<?x2x?x!quant.uniform<i8:f32:1, {0.5, 0.25}>>} : (tensor<?x2x?xf32>) -> tensor<?x2x?x!quant.uniform<i8:f32:1, {0.5, 0.25}>>
  %b = "tfl.dequantize"(%q) : (tensor<?x2x?x!quant.uniform<i8:f32:1, {0.5, 0.25}>>) -> tensor<?x2x?xf32>
  %y = "tfl.transpose"(%b, %swap) : (tensor<?x2x?xf32>, tensor<3xi32>) -> tensor<?x?x2xf32>
  return %y : tensor<?x?x2xf32>
}

func.func @quantized_weights_follow_a_flattening(%x: tensor<1x3x2xf32>) -> tensor<1x2xf32> {
  %swap = arith.constant dense<[0, 2, 1]> : tensor<3xi32>
  %flat = arith.constant dense<[1, 6]> : tensor<2xi32>
  %none = "tfl.no_value"() {value} : () -> none
  %q = "tfl.pseudo_qconst"() {qtype = tensor<2x6x!quant.uniform<i8:f32:0, {0.5, 0.25}>>, value = dense<[[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]]> : tensor<2x6xi8>} : () -> tensor<2x6x!quant.uniform<i8:f32:0, {0.5, 0.25}>>
  %w = "tfl.dequantize"(%q) : (tensor<2x6x!quant.uniform<i8:f32:0, {0.5, 0.25}>>) -> tensor<2x6xf32>
  %a = "tfl.transpose"(%x, %swap) : (tensor<1x3x2xf32>, tensor<3xi32>) -> tensor<1x2x3xf32>
  %rows = "tfl.reshape"(%a, %flat) : (tensor<1x2x3xf32>, tensor<2xi32>) -> tensor<1x6xf32>
  %y = "tfl.fully_connected"(%rows, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x6xf32>, tensor<2x6xf32>, none) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

func.func @sizes_are_picked_elsewhere(%x: tensor<1x?x?x2xf32>) -> tensor<2xi32> {
  %first = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %two = arith.constant dense<2> : tensor<1xi32>
  %planes = "tfl.transpose"(%x, %first) : (tensor<1x?x?x2xf32>, tensor<4xi32>) -> tensor<1x2x?x?xf32>
  %sizes = "tfl.shape"(%planes) : (tensor<1x2x?x?xf32>) -> tensor<4xi32>
  %y = "tfl.slice"(%sizes, %two, %two) : (tensor<4xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

func.func @merges_across_a_reshape(%x: tensor<2x3x4xf32>) -> tensor<3x2x2x2xf32> {
  %first = arith.constant dense<[2, 0, 1]> : tensor<3xi32>
  %sizes = arith.constant dense<[2, 2, 2, 3]> : tensor<4xi32>
  %second = arith.constant dense<[3, 1, 0, 2]> : tensor<4xi32>
  %a = "tfl.transpose"(%x, %first) : (tensor<2x3x4xf32>, tensor<3xi32>) -> tensor<4x2x3xf32>
  %b = "tfl.reshape"(%a, %sizes) : (tensor<4x2x3xf32>, tensor<4xi32>) -> tensor<2x2x2x3xf32>
  %y = "tfl.transpose"(%b, %second) : (tensor<2x2x2x3xf32>, tensor<4xi32>) -> tensor<3x2x2x2xf32>
  return %y : tensor<3x2x2x2xf32>
}
