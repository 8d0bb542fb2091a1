// RUN: tfmill opt %s -split-input-file -tf-tensor-list-ops-decomposition -canonicalize
// Stacking a list that is not full gives only its items. An open bound is refused.
!f32 = tensor<f32>
!int = tensor<i32>
!list = tensor<!tf_type.variant<tensor<f32>>>

func.func @main(%x: !f32) -> tensor<?xf32> {
  %shape = arith.constant dense<> : tensor<0xi32>
  %bound = arith.constant dense<4> : !int
  %empty = "tf.EmptyTensorList"(%shape, %bound) : (tensor<0xi32>, !int) -> !list
  %list = call @push(%empty, %x) : (!list, !f32) -> !list
  %0 = "tf.TensorListStack"(%list, %shape) : (!list, tensor<0xi32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @push(%list: !list, %x: !f32) -> !list {
  %0 = "tf.TensorListPushBack"(%list, %x) : (!list, !f32) -> !list
  return %0 : !list
}

// -----
!int = tensor<i32>
!list = tensor<!tf_type.variant<tensor<f32>>>

func.func @main(%shape: tensor<0xi32>, %bound: !int) {
  %empty = "tf.EmptyTensorList"(%shape, %bound) : (tensor<0xi32>, !int) -> !list
  return
}
