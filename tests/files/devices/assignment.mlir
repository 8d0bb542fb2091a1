// RUN: tfmill opt %s -constant-op-device-assignment -tf-device-assignment-by-func-attr -tf-simple-device-assignment -tf-tensor-device-copy -tf-device-index-selector
// Each device gets the constant, and only the copy between devices stays.
!f32 = tensor<f32>
!int = tensor<i32>

func.func @main() -> !f32 attributes {tf.device = "gpu"} {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> !f32
  %0 = "tf.Exp"(%one) {device = "cpu"} : (!f32) -> !f32
  %moved = "tf.Identity"(%0) : (!f32) -> !f32
  %1 = "tf.Mul"(%moved, %one) {device = "gpu"} : (!f32, !f32) -> !f32
  %idle = "tf.Identity"(%1) : (!f32) -> !f32
  return %idle : !f32
}
func.func @choose() {
  %index = "tf.DeviceIndex"() {device_names = ["GPU"]} : () -> !int
  "tf.Case"(%index) {branches = [@nothing, @nothing], is_stateless = true} : (!int) -> ()
  return
}
func.func private @nothing()
