// RUN: tfmill opt %s -tf-tensor-array-ops-decomposition -tf-promote-resources-to-args -canonicalize
// A gradient that is first asked for in a branch outlives the branch, and adds up its writes.
!f32 = tensor<f32>
!bool = tensor<i1>
!int = tensor<i32>
!handle = tensor<!tf_type.resource>

func.func @main(%p: !bool, %x: !f32) -> !f32 {
  %size = arith.constant dense<2> : !int
  %index = arith.constant dense<1> : !int
  %array:2 = "tf.TensorArrayV3"(%size) {dtype = f32, element_shape = #tf_type.shape<>} : (!int) -> (!handle, !f32)
  "tf.IfRegion"(%p) ({
    %inner:2 = "tf.TensorArrayGradV3"(%array#0, %array#1) {source = "loss"} : (!handle, !f32) -> (!handle, !f32)
    %flow = "tf.TensorArrayWriteV3"(%inner#0, %index, %x, %inner#1) : (!handle, !int, !f32, !f32) -> !f32
    "tf.Yield"() : () -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : (!bool) -> ()
  %outer:2 = "tf.TensorArrayGradV3"(%array#0, %array#1) {source = "loss"} : (!handle, !f32) -> (!handle, !f32)
  %0 = "tf.TensorArrayReadV3"(%outer#0, %index, %outer#1) : (!handle, !int, !f32) -> !f32
  return %0 : !f32
}
