// RUN: tfmill opt %s -tf-stablehlo-replace-stablehlo-ops-in-main-function-with-xla-call-module-ops -tf-xla-call-module-serialization -tf-stablehlo-convert-xla-call-module-op-to-bfloat16 -tf-xla-call-module-deserialization -tf-stablehlo-unwrap-xla-call-module-op -symbol-dce
// Only the StableHLO ops lose precision. Each module gets the small constant for itself.
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %half = stablehlo.constant dense<0.5> : tensor<2xf32>
  %0 = stablehlo.multiply %x, %half : tensor<2xf32>
  %1 = "tf.Softmax"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = stablehlo.subtract %1, %half : tensor<2xf32>
  return %2 : tensor<2xf32>
}
