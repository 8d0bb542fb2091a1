// RUN: tfmill opt %s -stablehlo-legalize-quant-to-math
// Foreign code would lose the scale.
func.func @main(%x: tensor<3x!quant.uniform<u8:f32, 0.5:10>>) -> tensor<3x!quant.uniform<u8:f32, 0.5:10>> {
  %0 = stablehlo.custom_call @kernel(%x) : (tensor<3x!quant.uniform<u8:f32, 0.5:10>>) -> tensor<3x!quant.uniform<u8:f32, 0.5:10>>
  return %0 : tensor<3x!quant.uniform<u8:f32, 0.5:10>>
}
