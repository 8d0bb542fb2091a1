// RUN: tfmill opt %s -tfl-lower-static-tensor-list
// The op that makes the array stays while the loop carries its handle, and is lowered only once.
!handle = tensor<!tf_type.resource>

func.func @main(%more: tensor<i1>) {
  %size = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %array:2 = "tf.TensorArrayV3"(%size) {dtype = f32, element_shape = #tf_type.shape<>}
    : (tensor<i32>) -> (!handle, tensor<f32>)
  %0 = "tf.WhileRegion"(%array#0) ({
  ^bb0(%carried: !handle):
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%carried: !handle):
    "tf.Yield"(%carried) : (!handle) -> ()
  }) {is_stateless = false} : (!handle) -> !handle
  return
}
