// RUN: tfmill opt %s -tfl-decompose-hybrid-quantization -tfl-post-quantize-remove-qdq "-tfl-default-quant=default-min=0 default-max=255" -tfl-quantize=numeric-verify=true

func.func @f(%x: tensor<1x2xf32>, %w: tensor<2x2x!quant.uniform<u8:f32, 0.5>>, %b: tensor<2xf32>) -> tensor<1x2xf32> {
  %0 = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x2xf32>, tensor<2x2x!quant.uniform<u8:f32, 0.5>>, tensor<2xf32>) -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}
