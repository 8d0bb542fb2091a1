// RUN: tfmill opt %s -tf-stablehlo-convert-func-to-bfloat16
// The lowest float stays finite, and what meets complex numbers stays in single precision.
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %mask = stablehlo.constant dense<[-3.40282347E+38, 0xFF800000]> : tensor<2xf32>
  %0 = stablehlo.maximum %x, %mask : tensor<2xf32>
  %1 = stablehlo.complex %0, %x : tensor<2xcomplex<f32>>
  %2 = stablehlo.abs %1 : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
