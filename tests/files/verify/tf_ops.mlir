// RUN: tfmill opt %s 
// One fault of each kind, in a function of its own.
!f32 = tensor<f32>
!pair = tensor<2xf32>
!bool = tensor<i1>
!int = tensor<i32>

func.func @element_type(%x: !int) {
  %0 = "tf.Sqrt"(%x) : (!int) -> !int
  return
}
func.func @attribute_value(%x: tensor<*xf32>) {
  %0 = "tf.DepthToSpace"(%x) {block_size = 2, data_format = "WHNC"} : (tensor<*xf32>) -> tensor<*xf32>
  return
}
func.func @broadcast(%x: !pair, %y: tensor<3xf32>) {
  %0 = "tf.Sub"(%x, %y) : (!pair, tensor<3xf32>) -> !pair
  return
}
func.func @rank(%n: !int, %x: !f32) {
  %0 = "tf.Fill"(%n, %x) : (!int, !f32) -> !pair
  return
}
func.func @axis(%x: !pair) {
  %0:2 = "tf.Unpack"(%x) {axis = 1} : (!pair) -> (!f32, !f32)
  return
}
func.func @inferred(%x: !pair) {
  %0 = "tf.Shape"(%x) : (!pair) -> tensor<3xi32>
  return
}
func.func @callee(%x: !pair) {
  "tf.PartitionedCall"(%x, %x) {f = @axis} : (!pair, !pair) -> ()
  return
}
func.func @branches(%p: !bool) {
  "tf.If"(%p, %p) {then_branch = @axis, else_branch = @axis, is_stateless = true} : (!bool, !bool) -> ()
  return
}
func.func @replicas() {
  tf_device.replicate {n = 2 : i32, devices = {core = ["only"]}} {}
  return
}
