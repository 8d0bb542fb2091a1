// RUN: tfmill opt %s -stablehlo-test-pre-calibration-component -tf-stablehlo-insert-calibration-statistics-saver=calibration-data-dir=ranges -tf-stablehlo-replace-stablehlo-ops-in-main-function-with-xla-call-module-ops -tf-xla-call-module-serialization -tf-xla-call-module-deserialization -tf-stablehlo-restore-function-name
// The value between the layers is measured once, and the weights never.
func.func @serving_default(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = stablehlo.constant dense<[[0.5, -1.27], [2.54, 0.25]]> : tensor<2x2xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}
