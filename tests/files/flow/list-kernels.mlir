// RUN: tfmill opt %s -tfl-legalize-tensorlist

func.func @main(%shape: tensor<1xi32>, %most: tensor<i32>, %x: tensor<2xi64>) -> tensor<i32> {
  %list = "tf.EmptyTensorList"(%shape, %most) : (tensor<1xi32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<2xi64>>>
  %more = "tf.TensorListPushBack"(%list, %x) : (tensor<!tf_type.variant<tensor<2xi64>>>, tensor<2xi64>) -> tensor<!tf_type.variant<tensor<2xi64>>>
  %length = "tf.TensorListLength"(%more) : (tensor<!tf_type.variant<tensor<2xi64>>>) -> tensor<i32>
  return %length : tensor<i32>
}
