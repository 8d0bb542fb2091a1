// RUN: tfmill opt %s -tfl-legalize-tf-while -tfl-reduce-while -tfl-avoid-control-flow-faults

// The second result is never used, and the last branch also takes indices out of range.
func.func @three_ways(%index: tensor<i32>, %x: tensor<f32>) -> tensor<f32> {
  %out:2 = "tf.CaseRegion"(%index) ({
    "tf.Yield"(%x, %x) : (tensor<f32>, tensor<f32>) -> ()
  }, {
    %y = "tfl.exp"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%y, %x) : (tensor<f32>, tensor<f32>) -> ()
  }, {
    %y = "tfl.sin"(%x) : (tensor<f32>) -> tensor<f32>
    %z = "tfl.cos"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%y, %z) : (tensor<f32>, tensor<f32>) -> ()
  }) {is_stateless = true} : (tensor<i32>) -> (tensor<f32>, tensor<f32>)
  return %out#0 : tensor<f32>
}

func.func @one_value_twice(%holds: tensor<i1>, %x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %out:2 = "tf.IfRegion"(%holds) ({
    %z = "tfl.exp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%z, %z) : (tensor<2xf32>, tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x, %y) : (tensor<2xf32>, tensor<2xf32>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> (tensor<2xf32>, tensor<2xf32>)
  return %out#0, %out#1 : tensor<2xf32>, tensor<2xf32>
}

func.func @swaps_and_grows(%p: tensor<i1>, %q: tensor<i1>, %rows: tensor<?xf32>, %row: tensor<1xf32>) -> tensor<?xf32> {
  %out:3 = "tf.WhileRegion"(%p, %q, %rows) ({
  ^bb0(%a: tensor<i1>, %b: tensor<i1>, %all: tensor<?xf32>):
    "tf.Yield"(%a) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: tensor<i1>, %b: tensor<i1>, %all: tensor<?xf32>):
    %more = "tfl.concatenation"(%all, %row) {axis = 0 : i32, fused_activation_function = "NONE"} : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    "tf.Yield"(%b, %a, %more) : (tensor<i1>, tensor<i1>, tensor<?xf32>) -> ()
  }) {is_stateless = true} : (tensor<i1>, tensor<i1>, tensor<?xf32>) -> (tensor<i1>, tensor<i1>, tensor<?xf32>)
  return %out#2 : tensor<?xf32>
}
