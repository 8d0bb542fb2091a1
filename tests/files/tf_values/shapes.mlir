// RUN: tfmill opt %s -tf-shape-inference

func.func @sizes_one_by_one(%x: tensor<?x6x4xf32>) -> tensor<*xf32> {
  %scale = arith.constant dense<[1, 2, 1]> : tensor<3xi32>
  %shape = "tf.Shape"(%x) : (tensor<?x6x4xf32>) -> tensor<?xi32>
  %doubled = "tf.Mul"(%shape, %scale) : (tensor<?xi32>, tensor<3xi32>) -> tensor<*xi32>
  %n:3 = "tf.Unpack"(%doubled) : (tensor<*xi32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xi32>)
  %sizes = "tf.Pack"(%n#1, %n#0) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi32>
  %y = "tf.Reshape"(%x, %sizes) : (tensor<?x6x4xf32>, tensor<*xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// The first value grows at once, and the second only a round later.
func.func @loop_that_grows(%x: tensor<1x3xf32>, %go: tensor<i1>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %axis = arith.constant dense<0> : tensor<i32>
  %y:3 = "tf.WhileRegion"(%x, %x, %x) <{is_stateless = true}> ({
  ^bb0(%a: tensor<*xf32>, %b: tensor<*xf32>, %c: tensor<*xf32>):
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: tensor<*xf32>, %b: tensor<*xf32>, %c: tensor<*xf32>):
    %longer = "tf.ConcatV2"(%a, %c, %axis) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %same = "tf.Tanh"(%c) : (tensor<*xf32>) -> tensor<*xf32>
    "tf.Yield"(%longer, %a, %same) : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> ()
  }) : (tensor<1x3xf32>, tensor<1x3xf32>, tensor<1x3xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return %y#0, %y#1, %y#2 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}

func.func @callers_that_differ(%a: tensor<2x3xf32>, %b: tensor<5x3xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.PartitionedCall"(%a) <{f = @shared}> : (tensor<2x3xf32>) -> tensor<*xf32>
  %wide = "tf.Relu"(%b) : (tensor<5x3xf32>) -> tensor<*xf32>
  %1 = func.call @shared(%wide) : (tensor<*xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<*xf32>, tensor<*xf32>
}

func.func private @shared(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

func.func @list_items(%x: tensor<?x8xf32>, %n: tensor<i32>) -> tensor<*xf32> {
  %any = arith.constant dense<-1> : tensor<i32>
  %empty = "tf.EmptyTensorList"(%any, %n) : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<*xf32>>>
  %item = "tf.Neg"(%x) : (tensor<?x8xf32>) -> tensor<*xf32>
  %list = "tf.TensorListPushBack"(%empty, %item) : (tensor<!tf_type.variant<tensor<*xf32>>>, tensor<*xf32>) -> tensor<!tf_type.variant>
  %all = "tf.TensorListStack"(%list, %any) : (tensor<!tf_type.variant>, tensor<i32>) -> tensor<*xf32>
  return %all : tensor<*xf32>
}
