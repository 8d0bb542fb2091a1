// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = "tf.Lgamma"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
