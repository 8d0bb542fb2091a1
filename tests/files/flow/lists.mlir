// RUN: tfmill opt %s '-tfl-lower-static-tensor-list=allow-tensorlist-pass-through explain-pass-through enable-dynamic-update-slice' -canonicalize

// The batch is only known from the first item that is written.
func.func @open_batch(%x: tensor<?x4xf32>) -> tensor<3x?x4xf32> {
  %shape = "tf.Const"() {value = dense<[-1, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %three = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %list = "tf.TensorListReserve"(%shape, %three) : (tensor<2xi32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<?x4xf32>>>
  %end:2 = "tf.WhileRegion"(%zero, %list) ({
  ^bb0(%i: tensor<i32>, %l: tensor<!tf_type.variant<tensor<?x4xf32>>>):
    %go = "tf.Less"(%i, %three) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>, %l: tensor<!tf_type.variant<tensor<?x4xf32>>>):
    %set = "tf.TensorListSetItem"(%l, %i, %x) : (tensor<!tf_type.variant<tensor<?x4xf32>>>, tensor<i32>, tensor<?x4xf32>) -> tensor<!tf_type.variant<tensor<?x4xf32>>>
    %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.Yield"(%next, %set) : (tensor<i32>, tensor<!tf_type.variant<tensor<?x4xf32>>>) -> ()
  }) {is_stateless = true} : (tensor<i32>, tensor<!tf_type.variant<tensor<?x4xf32>>>) -> (tensor<i32>, tensor<!tf_type.variant<tensor<?x4xf32>>>)
  %all = "tf.TensorListStack"(%end#1, %shape) : (tensor<!tf_type.variant<tensor<?x4xf32>>>, tensor<2xi32>) -> tensor<3x?x4xf32>
  return %all : tensor<3x?x4xf32>
}

// The length leaves the branch beside the buffer.
func.func @grows_in_a_branch(%keep: tensor<i1>, %x: tensor<2xf32>) -> tensor<?x2xf32> {
  %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %list = "tf.EmptyTensorList"(%shape, %any) : (tensor<1xi32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<2xf32>>>
  %after = "tf.IfRegion"(%keep) ({
    %more = "tf.TensorListPushBack"(%list, %x) : (tensor<!tf_type.variant<tensor<2xf32>>>, tensor<2xf32>) -> tensor<!tf_type.variant<tensor<2xf32>>>
    "tf.Yield"(%more) : (tensor<!tf_type.variant<tensor<2xf32>>>) -> ()
  }, {
    "tf.Yield"(%list) : (tensor<!tf_type.variant<tensor<2xf32>>>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> tensor<!tf_type.variant<tensor<2xf32>>>
  %all = "tf.TensorListStack"(%after, %shape) : (tensor<!tf_type.variant<tensor<2xf32>>>, tensor<1xi32>) -> tensor<?x2xf32>
  return %all : tensor<?x2xf32>
}

// An item that is read back keeps its own size.
func.func @ragged_array(%a: tensor<?xf32>, %b: tensor<?xf32>, %i: tensor<i32>) -> tensor<?xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %array, %flow = "tf.TensorArrayV3"(%two) {dtype = f32} : (tensor<i32>) -> (tensor<2x!tf_type.resource>, tensor<f32>)
  %first = "tf.TensorArrayWriteV3"(%array, %zero, %a, %flow) : (tensor<2x!tf_type.resource>, tensor<i32>, tensor<?xf32>, tensor<f32>) -> tensor<f32>
  %second = "tf.TensorArrayWriteV3"(%array, %one, %b, %first) : (tensor<2x!tf_type.resource>, tensor<i32>, tensor<?xf32>, tensor<f32>) -> tensor<f32>
  %item = "tf.TensorArrayReadV3"(%array, %i, %second) : (tensor<2x!tf_type.resource>, tensor<i32>, tensor<f32>) -> tensor<?xf32>
  return %item : tensor<?xf32>
}

// The read sees the write only because the array changes in place.
func.func @write_outside_the_flow(%a: tensor<f32>, %i: tensor<i32>) -> tensor<f32> {
  %array, %flow = "tf.TensorArrayV3"(%i) {dtype = f32} : (tensor<i32>) -> (tensor<2x!tf_type.resource>, tensor<f32>)
  %lost = "tf.TensorArrayWriteV3"(%array, %i, %a, %flow) : (tensor<2x!tf_type.resource>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  %item = "tf.TensorArrayReadV3"(%array, %i, %flow) : (tensor<2x!tf_type.resource>, tensor<i32>, tensor<f32>) -> tensor<f32>
  return %item : tensor<f32>
}
