// RUN: tfmill opt %s -quant-convert-tpu-model-to-cpu -inline -quant-cast-bf16-ops-to-f32 -quant-prepare-lifting -quant-convert-fake-quant-to-qdq

// The factors go into the rows of weights that are read transposed, and the offset becomes a bias.
// A product that is also an output keeps its weights, and a range of 4 bits gets no casts.
func.func @layers(%x: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>, tensor<3x2xf32>) {
  %w = "tf.Const"() {value = dense<[[1.0, -2.0], [0.5, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %c = "tf.Const"() {value = dense<[10.0, 100.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.MatMul"(%x, %w) {transpose_b = true} : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %1 = "tf.Sub"(%0, %c) : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %2 = "tf.Mul"(%1, %c) : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %3 = "tf.FakeQuantWithMinMaxArgs"(%2) {min = 0.0 : f32, max = 51.0 : f32} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %4 = "tf.MatMul"(%3, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %5 = "tf.Mul"(%4, %c) : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %6 = "tf.FakeQuantWithMinMaxArgs"(%5) {min = 0.0 : f32, max = 3.0 : f32, num_bits = 4} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %3, %4, %6 : tensor<3x2xf32>, tensor<3x2xf32>, tensor<3x2xf32>
}

// The bits of a bfloat16 are not those of a float32, so the bitcast keeps its operand.
func.func @from_tpu(%x: tensor<4xf32>) -> tensor<4xi16> {
  %core = "tf.TPUOrdinalSelector"() : () -> tensor<?xi32>
  %0 = "tf.TPUPartitionedCall"(%x, %core) {f = @on_core} : (tensor<4xf32>, tensor<?xi32>) -> tensor<4xi16>
  return %0 : tensor<4xi16>
}

func.func private @on_core(%x: tensor<4xf32>) -> tensor<4xi16> {
  %0 = "tf.TPUReplicatedInput"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.Cast"(%0) : (tensor<4xf32>) -> tensor<4xbf16>
  %2 = "tf.Tanh"(%1) {_tpu_replicate = "a"} : (tensor<4xbf16>) -> tensor<4xbf16>
  %3 = "tf.Bitcast"(%2) : (tensor<4xbf16>) -> tensor<4xi16>
  return %3 : tensor<4xi16>
}
