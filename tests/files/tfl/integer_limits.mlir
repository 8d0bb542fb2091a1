// RUN: tfmill opt %s --tfl-check-integer-limits
!fine = !quant.uniform<i8:f32, 1.0e-8>
!byte = !quant.uniform<i8:f32, 0.01:-128>
!weight = !quant.uniform<i8:f32, 0.01>
!coarse = !quant.uniform<i8:f32, 40.0:127>
!short = !quant.uniform<i16:f32, 0.001>

func.func @mask(%x: tensor<8x!byte>, %mask: tensor<8x!coarse>) {
  %0 = "tfl.add"(%x, %mask) {fused_activation_function = "NONE"} : (tensor<8x!byte>, tensor<8x!coarse>) -> tensor<8x!coarse>
  %1 = "tfl.add"(%x, %mask) {fused_activation_function = "NONE"} : (tensor<8x!byte>, tensor<8x!coarse>) -> tensor<8x!byte>
  %2 = "tfl.greater"(%x, %x) : (tensor<8x!byte>, tensor<8x!byte>) -> tensor<8xi1>
  %3 = "tfl.greater"(%x, %mask) : (tensor<8x!byte>, tensor<8x!coarse>) -> tensor<8xi1>
  return
}

func.func @grids(%x: tensor<8x!byte>, %y: tensor<8x!weight>) {
  %0 = "tfl.maximum"(%x, %y) : (tensor<8x!byte>, tensor<8x!weight>) -> tensor<8x!byte>
  %1 = "tfl.logistic"(%x) : (tensor<8x!byte>) -> tensor<8x!byte>
  %2 = "tfl.logistic"(%x) : (tensor<8x!byte>) -> tensor<8x!quant.uniform<i8:f32, 0.00390625:-128>>
  %3 = "tfl.abs"(%x) : (tensor<8x!byte>) -> tensor<8x!short>
  return
}

func.func @dead_layer(%x: tensor<1x4x!byte>, %w: tensor<2x4x!weight>, %bias: tensor<2x!quant.uniform<i32:f32, 0.5>>) {
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "RELU", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x4x!byte>, tensor<2x4x!weight>, none) -> tensor<1x2x!fine>
  %1 = "tfl.fully_connected"(%x, %w, %bias) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x4x!byte>, tensor<2x4x!weight>, tensor<2x!quant.uniform<i32:f32, 0.5>>) -> tensor<1x2x!byte>
  return
}

// Only a file that leaves the sums at 32 bits can overflow, and only with weights that are large.
func.func @deep_layer(%x: tensor<1x4096x!short>) {
  %none = "tfl.no_value"() {value} : () -> none
  %large = "tfl.pseudo_qconst"() {qtype = tensor<1x4096x!weight>, value = dense<100> : tensor<1x4096xi8>} : () -> tensor<1x4096x!weight>
  %small = "tfl.pseudo_qconst"() {qtype = tensor<1x4096x!weight>, value = dense<10> : tensor<1x4096xi8>} : () -> tensor<1x4096x!weight>
  %0 = "tfl.fully_connected"(%x, %large, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x4096x!short>, tensor<1x4096x!weight>, none) -> tensor<1x1x!short>
  %1 = "tfl.fully_connected"(%x, %small, %none) {fused_activation_function = "NONE", keep_num_dims = false, quantized_bias_type = f32, weights_format = "DEFAULT"} : (tensor<1x4096x!short>, tensor<1x4096x!weight>, none) -> tensor<1x1x!short>
  %2 = "tfl.fully_connected"(%x, %large, %none) {fused_activation_function = "NONE", keep_num_dims = false, quantized_bias_type = f32, weights_format = "DEFAULT"} : (tensor<1x4096x!short>, tensor<1x4096x!weight>, none) -> tensor<1x1x!short>
  return
}

func.func @many_values(%x: tensor<400x400x!short>) {
  %one = arith.constant dense<1> : tensor<1xi32>
  %both = arith.constant dense<[0, 1]> : tensor<2xi32>
  %0 = "tfl.mean"(%x, %one) {keep_dims = false} : (tensor<400x400x!short>, tensor<1xi32>) -> tensor<400x!short>
  %1 = "tfl.mean"(%x, %both) {keep_dims = false} : (tensor<400x400x!short>, tensor<2xi32>) -> tensor<!short>
  return
}

func.func @hybrid(%one: tensor<1x4x2x8xf32>, %two: tensor<2x4x2x8xf32>, %w: tensor<4x8x8x!weight>) {
  %0 = "tfl.batch_matmul"(%one, %w) : (tensor<1x4x2x8xf32>, tensor<4x8x8x!weight>) -> tensor<1x4x2x8xf32>
  %1 = "tfl.batch_matmul"(%two, %w) : (tensor<2x4x2x8xf32>, tensor<4x8x8x!weight>) -> tensor<2x4x2x8xf32>
  return
}
