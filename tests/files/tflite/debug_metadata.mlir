// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer --serialize-debug-metadata | tfmill translate - --tflite-flatbuffer-to-mlir --mlir-print-debuginfo
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tfl.exp"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("exp"(callsite("layer.py":3:4 at "model.py":10:1)))
  %1 = "tfl.abs"(%0) : (tensor<2xf32>) -> tensor<2xf32> loc(fused["a", "b"])
  return %1 : tensor<2xf32>
}
