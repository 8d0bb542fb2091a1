// RUN: tfmill opt %s -tf-functional-control-flow-to-regions -convert-tf-control-flow-to-scf | tfmill opt -
// The scf ops print and parse.
!f32 = tensor<f32>
!bool = tensor<i1>
!int = tensor<i32>

func.func @main(%n: !int, %x: !f32) -> !f32 {
  %0 = "tf.If"(%n, %x) {then_branch = @root, else_branch = @keep, is_stateless = true} : (!int, !f32) -> !f32
  %1 = "tf.While"(%0) {cond = @finite, body = @root, is_stateless = true, shape_invariant} : (!f32) -> !f32
  return %1 : !f32
}
func.func private @root(%x: !f32) -> !f32 {
  %0 = "tf.Sqrt"(%x) : (!f32) -> !f32
  return %0 : !f32
}
func.func private @keep(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}
func.func private @finite(%x: !f32) -> !bool {
  %0 = "tf.IsFinite"(%x) : (!f32) -> !bool
  return %0 : !bool
}
