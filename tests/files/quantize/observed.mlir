// RUN: tfmill opt %s -quant-add-quantization-unit-loc -quant-lift-quantizable-spots-as-functions -quant-add-dump-tensor-op='debugger_type=float_per_layer log_dir_path=seen' -quant-insert-custom-aggregation-ops=test-case=HISTOGRAM_PERCENTILE

// The layer's input and result are watched, but not its constants, nor the result of its twin in float.
func.func @f(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = "tf.Const"() {value = dense<[[1.0, -2.0], [0.5, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32> loc(fused["MatMul:", "head/product"])
  %1 = "tf.Tanh"(%0) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
