// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer | tfmill translate - -tflite-flatbuffer-to-mlir

func.func @main(%x: tensor<?x4x4x1xf32>) -> tensor<?x4x4x2xf32> {
  %q = "tfl.quantize"(%x) {qtype = tensor<?x4x4x1x!quant.uniform<i8:f32, 0.5:-1>>} : (tensor<?x4x4x1xf32>) -> tensor<?x4x4x1x!quant.uniform<i8:f32, 0.5:-1>>
  %w = "tfl.pseudo_qconst"() {qtype = tensor<2x1x1x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>, value = dense<[[[[1]]], [[[-2]]]]> : tensor<2x1x1x1xi8>} : () -> tensor<2x1x1x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>
  %none = "tfl.no_value"() {value} : () -> none
  %conv = "tfl.conv_2d"(%q, %w, %none) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<?x4x4x1x!quant.uniform<i8:f32, 0.5:-1>>, tensor<2x1x1x1x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>, none) -> tensor<?x4x4x2x!quant.uniform<i8:f32, 0.5:-1>>
  %y = "tfl.dequantize"(%conv) : (tensor<?x4x4x2x!quant.uniform<i8:f32, 0.5:-1>>) -> tensor<?x4x4x2xf32>
  return %y : tensor<?x4x4x2xf32>
}
