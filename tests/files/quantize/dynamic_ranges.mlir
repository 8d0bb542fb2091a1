// RUN: tfmill opt %s -quant-lift-quantizable-spots-as-functions-drq -quant-prepare-quantize-drq -quant-insert-quantized-functions=quantization-method=drq -quant-quantize-composite-functions=quantization-method=drq -inline -tf-shape-inference -canonicalize -quant-replace-cast-hacks-with-tf-xla-ops

// Each row gets a grid of its own. Weights that are an input stay in float.
func.func @f(%x: tensor<3x2xf32>, %v: tensor<2x2xf32>) -> tensor<3x2xf32> {
  %w = "tf.Const"() {value = dense<[[1.0, -2.0], [0.5, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %1 = "tf.MatMul"(%0, %v) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
