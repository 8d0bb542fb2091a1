// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.cosine %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
