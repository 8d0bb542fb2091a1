// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer --emit-stablehlo-ops | tfmill translate - --tflite-flatbuffer-to-mlir
func.func @main(%x: tensor<4x2xf32>, %which: tensor<i32>) -> (tensor<2x2xf32>, tensor<4x2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %norm = stablehlo.composite "odml.rms_norm" %x {composite_attributes = {axes = [1], epsilon = 0.5 : f32, more = {kind = "rms"}}, decomposition = @norm, version = 2 : i32} : (tensor<4x2xf32>) -> tensor<4x2xf32>
  %pooled = "stablehlo.reduce_window"(%norm, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 2, 1>, window_strides = array<i64: 2, 1>} : (tensor<4x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %chosen = "stablehlo.case"(%which) ({
    %abs = stablehlo.abs %x : tensor<4x2xf32>
    stablehlo.return %abs : tensor<4x2xf32>
  }, {
    stablehlo.return %norm : tensor<4x2xf32>
  }) : (tensor<i32>) -> tensor<4x2xf32>
  return %pooled, %chosen : tensor<2x2xf32>, tensor<4x2xf32>
}
func.func private @norm(%x: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %0 = "tfl.rsqrt"(%x) : (tensor<4x2xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}
