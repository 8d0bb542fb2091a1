// RUN: tfmill opt %s -tfl-unroll-loops

func.func @running_sum(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = arith.constant dense<0> : tensor<i32>
  %1 = arith.constant dense<1> : tensor<i32>
  %2 = arith.constant dense<2> : tensor<i32>
  %row = arith.constant dense<0.0> : tensor<1x3xf32>
  %rows = arith.constant dense<0.0> : tensor<2x3xf32>
  %end:3 = "tfl.while"(%0, %row, %rows) ({
  ^bb0(%t: tensor<i32>, %sum: tensor<1x3xf32>, %sums: tensor<2x3xf32>):
    %more = "tfl.less"(%t, %2) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tfl.yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%t: tensor<i32>, %sum: tensor<1x3xf32>, %sums: tensor<2x3xf32>):
    %item = "tfl.gather"(%x, %t) {axis = 0 : i32} : (tensor<2x3xf32>, tensor<i32>) -> tensor<3xf32>
    %new = "tfl.add"(%sum, %item) {fused_activation_function = "NONE"} : (tensor<1x3xf32>, tensor<3xf32>) -> tensor<1x3xf32>
    %at = "tfl.pack"(%t, %0) {axis = 0 : i32, values_count = 2 : i32} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
    %all = "tfl.dynamic_update_slice"(%sums, %new, %at) : (tensor<2x3xf32>, tensor<1x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
    %next = tfl.add %t, %1 {fused_activation_function = "NONE"} : tensor<i32>
    "tfl.yield"(%next, %new, %all) : (tensor<i32>, tensor<1x3xf32>, tensor<2x3xf32>) -> ()
  }) : (tensor<i32>, tensor<1x3xf32>, tensor<2x3xf32>) -> (tensor<i32>, tensor<1x3xf32>, tensor<2x3xf32>)
  return %end#2 : tensor<2x3xf32>
}
