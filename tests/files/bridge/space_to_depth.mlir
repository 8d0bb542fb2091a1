// RUN: tfmill opt %s -tf-tpu-space-to-depth-pass
// The first picture is folded. The second has an odd height, and the third is also used as it is.
!picture = tensor<2x12x18x3xf32>
!odd = tensor<2x13x18x3xf32>
!filter = tensor<5x4x3x8xf32>
!out = tensor<2x4x6x8xf32>
!tall = tensor<2x5x6x8xf32>
func.func @main(%data: tensor<!tf_type.resource> {tf.device = "/device:CPU:0"}, %w: !filter) -> (!out, !filter, !tall, !out, !picture) {
  %x:3 = "tf.IteratorGetNext"(%data) {device = "/device:CPU:0"} : (tensor<!tf_type.resource>) -> (!picture, !odd, !picture)
  %0:5 = "tf_device.cluster_func"(%x#0, %x#1, %x#2, %w) {func = @program} : (!picture, !odd, !picture, !filter) -> (!out, !filter, !tall, !out, !picture)
  return %0#0, %0#1, %0#2, %0#3, %0#4 : !out, !filter, !tall, !out, !picture
}
func.func private @program(%a: !picture, %b: !odd, %c: !picture, %w: !filter) -> (!out, !filter, !tall, !out, !picture) {
  %sizes = "tf.Const"() {value = dense<[5, 4, 3, 8]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2D"(%a, %w) {padding = "SAME", strides = [1, 3, 3, 1]} : (!picture, !filter) -> !out
  %1 = "tf.Conv2DBackpropFilter"(%a, %sizes, %0) {padding = "SAME", strides = [1, 3, 3, 1]} : (!picture, tensor<4xi32>, !out) -> !filter
  %2 = "tf.Conv2D"(%b, %w) {padding = "SAME", strides = [1, 3, 3, 1]} : (!odd, !filter) -> !tall
  %3 = "tf.Conv2D"(%c, %w) {padding = "SAME", strides = [1, 3, 3, 1]} : (!picture, !filter) -> !out
  return %0, %1, %2, %3, %c : !out, !filter, !tall, !out, !picture
}
