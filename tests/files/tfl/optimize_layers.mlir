// RUN: tfmill opt %s -tfl-optimize

func.func @batch_norm_and_relu(%x: tensor<1x4x4x1xf32>) -> tensor<1x4x4x2xf32> {
  %w = arith.constant dense<[[[[1.0]]], [[[2.0]]]]> : tensor<2x1x1x1xf32>
  %b = arith.constant dense<0.0> : tensor<2xf32>
  %k = arith.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %conv = "tfl.conv_2d"(%x, %w, %b) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<1x4x4x1xf32>, tensor<2x1x1x1xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %scaled = "tfl.mul"(%conv, %k) {fused_activation_function = "NONE"} : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %shifted = "tfl.add"(%scaled, %k) {fused_activation_function = "NONE"} : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %y = "tfl.relu6"(%shifted) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

func.func @offset_of_the_input(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[1.0, 1.0]> : tensor<2xf32>
  %k = arith.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %shifted = "tfl.add"(%x, %k) {fused_activation_function = "NONE"} : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %y = "tfl.fully_connected"(%shifted, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<3x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// Stays: the activation comes between the weights and the scale.
func.func @scale_after_activation(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[1.0, 1.0]> : tensor<2xf32>
  %k = arith.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %dense = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "RELU6", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<3x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %y = "tfl.mul"(%dense, %k) {fused_activation_function = "NONE"} : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// Stays: the unscaled result is needed too.
func.func @second_user(%x: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[1.0, 1.0]> : tensor<2xf32>
  %k = arith.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %dense = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<3x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %y = "tfl.mul"(%dense, %k) {fused_activation_function = "NONE"} : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %dense, %y : tensor<3x2xf32>, tensor<3x2xf32>
}

// The scales take the factors, and the stored weights their signs.
func.func @trained_scales(%x: tensor<3x1xf32>) -> tensor<3x2xf32> {
  %stored = "tfl.pseudo_qconst"() {qtype = tensor<2x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>, value = dense<[[1], [2]]> : tensor<2x1xi8>} : () -> tensor<2x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>
  %w = "tfl.dequantize"(%stored) : (tensor<2x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>) -> tensor<2x1xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %k = arith.constant dense<[4.0, -2.0]> : tensor<2xf32>
  %dense = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<3x1xf32>, tensor<2x1xf32>, none) -> tensor<3x2xf32>
  %y = "tfl.mul"(%dense, %k) {fused_activation_function = "NONE"} : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// Stays: the padding is not shifted.
func.func @offset_before_padding(%x: tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32> {
  %w = arith.constant dense<1.0> : tensor<1x3x3x1xf32>
  %b = arith.constant dense<0.0> : tensor<1xf32>
  %k = arith.constant dense<5.0> : tensor<f32>
  %shifted = "tfl.add"(%x, %k) {fused_activation_function = "NONE"} : (tensor<1x4x4x1xf32>, tensor<f32>) -> tensor<1x4x4x1xf32>
  %y = "tfl.conv_2d"(%shifted, %w, %b) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<1x4x4x1xf32>, tensor<1x3x3x1xf32>, tensor<1xf32>) -> tensor<1x4x4x1xf32>
  return %y : tensor<1x4x4x1xf32>
}
