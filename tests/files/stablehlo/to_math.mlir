// RUN: tfmill opt %s -stablehlo-legalize-quant-to-math -verify-quant-legalization
// The zero point becomes a constant offset for each channel, and the batch stays open.
func.func @layer(%x: tensor<?x2x!quant.uniform<i8:f32, 0.5:-3>>) -> tensor<?x2xf32> {
  %w = stablehlo.constant() <{value = dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>}> : () -> tensor<2x2x!quant.uniform<i8:f32:1, {0.25, 0.125}>>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x2x!quant.uniform<i8:f32, 0.5:-3>>, tensor<2x2x!quant.uniform<i8:f32:1, {0.25, 0.125}>>) -> tensor<?x2x!quant.uniform<i32:f32:1, {0.125, 0.0625}>>
  %1 = stablehlo.uniform_dequantize %0 : (tensor<?x2x!quant.uniform<i32:f32:1, {0.125, 0.0625}>>) -> tensor<?x2xf32>
  return %1 : tensor<?x2xf32>
}

// Reversing only moves the integers. Negating them would not negate the numbers.
func.func @moves(%x: tensor<3x!quant.uniform<u8:f32, 0.5:10>>) -> tensor<3x!quant.uniform<u8:f32, 0.5:10>> {
  %0 = stablehlo.reverse %x, dims = [0] : tensor<3x!quant.uniform<u8:f32, 0.5:10>>
  %1 = stablehlo.negate %0 : tensor<3x!quant.uniform<u8:f32, 0.5:10>>
  return %1 : tensor<3x!quant.uniform<u8:f32, 0.5:10>>
}

func.func @wider_sum(%x: tensor<3x!quant.uniform<u8:f32, 0.5:10>>, %start: tensor<!quant.uniform<u8:f32, 0.5:10>>) -> tensor<!quant.uniform<i32:f32, 0.5>> {
  %0 = "stablehlo.reduce"(%x, %start) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<!quant.uniform<i32:f32, 0.5>>, %b: tensor<!quant.uniform<i32:f32, 0.5>>):
    %sum = stablehlo.add %a, %b : tensor<!quant.uniform<i32:f32, 0.5>>
    stablehlo.return %sum : tensor<!quant.uniform<i32:f32, 0.5>>
  }) : (tensor<3x!quant.uniform<u8:f32, 0.5:10>>, tensor<!quant.uniform<u8:f32, 0.5:10>>) -> tensor<!quant.uniform<i32:f32, 0.5>>
  return %0 : tensor<!quant.uniform<i32:f32, 0.5>>
}
