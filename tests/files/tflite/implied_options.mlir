// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer | tfmill translate - --tflite-flatbuffer-to-mlir
// The options come back as attributes only where a file differs from what the types ask for.
!half = !quant.uniform<i16:f32, 0.5>
!odd = !quant.uniform<i16:f32, 0.3>
!weight = !quant.uniform<i8:f32, 0.25>
func.func @main(%x: tensor<1x2x!half>, %w: tensor<2x2x!weight>) -> tensor<1x2x!odd> {
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.add"(%x, %x) {fused_activation_function = "NONE"} : (tensor<1x2x!half>, tensor<1x2x!half>) -> tensor<1x2x!half>
  %1 = "tfl.sub"(%0, %x) {fused_activation_function = "NONE", pot_scale_int16 = true} : (tensor<1x2x!half>, tensor<1x2x!half>) -> tensor<1x2x!half>
  %2 = "tfl.add"(%1, %x) {fused_activation_function = "NONE", pot_scale_int16 = true} : (tensor<1x2x!half>, tensor<1x2x!half>) -> tensor<1x2x!odd>
  %3 = "tfl.fully_connected"(%2, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2x!odd>, tensor<2x2x!weight>, none) -> tensor<1x2x!odd>
  %4 = "tfl.fully_connected"(%3, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, quantized_bias_type = f32, weights_format = "DEFAULT"} : (tensor<1x2x!odd>, tensor<2x2x!weight>, none) -> tensor<1x2x!odd>
  return %4 : tensor<1x2x!odd>
}
