// RUN: tfmill opt %s -tfl-fit-target=target=micro -tfl-check-target=target=micro

func.func @main(%x: tensor<4xf32>, %open: tensor<?xf32>) -> (tensor<4xf32>, tensor<i64>, tensor<?xf32>) {
  %axis = arith.constant dense<0> : tensor<i32>
  %0 = "tfl.atan2"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> loc("first")
  %1 = "tfl.atan2"(%0, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> loc("second")
  %2 = "tfl.arg_max"(%x, %axis) : (tensor<4xf32>, tensor<i32>) -> tensor<i64> loc("class")
  %3 = "tfl.neg"(%open) : (tensor<?xf32>) -> tensor<?xf32> loc("open")
  return %1, %2, %3 : tensor<4xf32>, tensor<i64>, tensor<?xf32>
}
