// RUN: tfmill opt %s -tfl-tune

// The three columns of the filter become channels, which a depthwise convolution adds up.
func.func @narrow(%x: tensor<?x32x32x128xf32>) -> tensor<?x32x32x1xf32> {
  %w = arith.constant dense<0.5> : tensor<1x3x3x128xf32>
  %b = arith.constant dense<2.0> : tensor<1xf32>
  %y = "tfl.conv_2d"(%x, %w, %b) {fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<?x32x32x128xf32>, tensor<1x3x3x128xf32>, tensor<1xf32>) -> tensor<?x32x32x1xf32>
  %z = "tfl.abs"(%y) : (tensor<?x32x32x1xf32>) -> tensor<?x32x32x1xf32>
  return %z : tensor<?x32x32x1xf32>
}

// Without the newer op it stays, as the file would come to need a later release.
func.func @oldest_release(%x: tensor<?x32x32x128xf32>) -> tensor<?x32x32x1xf32> {
  %w = arith.constant dense<0.5> : tensor<1x3x3x128xf32>
  %b = arith.constant dense<2.0> : tensor<1xf32>
  %y = "tfl.conv_2d"(%x, %w, %b) {fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<?x32x32x128xf32>, tensor<1x3x3x128xf32>, tensor<1xf32>) -> tensor<?x32x32x1xf32>
  return %y : tensor<?x32x32x1xf32>
}

// Behind a layer that takes nearly all the time, the same one is not worth two more ops.
func.func @negligible(%x: tensor<?x32x32x2048xf32>) -> tensor<?x32x32x1xf32> {
  %v = arith.constant dense<0.5> : tensor<128x5x5x2048xf32>
  %a = arith.constant dense<2.0> : tensor<128xf32>
  %w = arith.constant dense<0.5> : tensor<1x3x3x128xf32>
  %b = arith.constant dense<2.0> : tensor<1xf32>
  %h = "tfl.conv_2d"(%x, %v, %a) {fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<?x32x32x2048xf32>, tensor<128x5x5x2048xf32>, tensor<128xf32>) -> tensor<?x32x32x128xf32>
  %y = "tfl.conv_2d"(%h, %w, %b) {fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<?x32x32x128xf32>, tensor<1x3x3x128xf32>, tensor<1xf32>) -> tensor<?x32x32x1xf32>
  %z = "tfl.abs"(%y) : (tensor<?x32x32x1xf32>) -> tensor<?x32x32x1xf32>
  return %z : tensor<?x32x32x1xf32>
}

// Only the last token is computed, of the layer and of the residual.
func.func @last_token(%x: tensor<?x?x128xf32>) -> tensor<?x128xf32> {
  %w = arith.constant dense<0.5> : tensor<128x128xf32>
  %b = arith.constant dense<2.0> : tensor<128xf32>
  %begin = arith.constant dense<[0, -1]> : tensor<2xi32>
  %end = arith.constant dense<0> : tensor<2xi32>
  %strides = arith.constant dense<1> : tensor<2xi32>
  %h = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "NONE", keep_num_dims = true, weights_format = "DEFAULT"} : (tensor<?x?x128xf32>, tensor<128x128xf32>, tensor<128xf32>) -> tensor<?x?x128xf32>
  %sum = "tfl.add"(%h, %x) {fused_activation_function = "NONE"} : (tensor<?x?x128xf32>, tensor<?x?x128xf32>) -> tensor<?x?x128xf32>
  %y = "tfl.strided_slice"(%sum, %begin, %end, %strides) {begin_mask = 1 : i32, ellipsis_mask = 0 : i32, end_mask = 1 : i32, new_axis_mask = 0 : i32, shrink_axis_mask = 2 : i32} : (tensor<?x?x128xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
