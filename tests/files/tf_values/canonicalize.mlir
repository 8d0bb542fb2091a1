// RUN: tfmill opt %s -canonicalize

func.func @known_part_of_a_shape(%x: tensor<?x6x4xf32>) -> tensor<i32> {
  %last = arith.constant dense<[1, 2]> : tensor<2xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %shape = "tf.Shape"(%x) : (tensor<?x6x4xf32>) -> tensor<3xi32>
  %sizes = "tf.GatherV2"(%shape, %last, %zero) : (tensor<3xi32>, tensor<2xi32>, tensor<i32>) -> tensor<2xi32>
  %count = "tf.Prod"(%sizes, %zero) : (tensor<2xi32>, tensor<i32>) -> tensor<i32>
  return %count : tensor<i32>
}

func.func @only_integers_have_inverse_orders(%x: tensor<2xf32>, %y: tensor<2xf32>, %i: tensor<2xi32>, %j: tensor<2xi32>) -> (tensor<2xi1>, tensor<2xi1>) {
  %0 = "tf.Less"(%x, %y) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %1 = "tf.LogicalNot"(%0) : (tensor<2xi1>) -> tensor<2xi1>
  %2 = "tf.Less"(%i, %j) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  %3 = "tf.LogicalNot"(%2) : (tensor<2xi1>) -> tensor<2xi1>
  return %1, %3 : tensor<2xi1>, tensor<2xi1>
}

func.func @too_large_or_undefined() -> (tensor<?xi64>, tensor<i64>) {
  %zero = arith.constant dense<0> : tensor<i64>
  %one = arith.constant dense<1> : tensor<i64>
  %many = arith.constant dense<1000000000000> : tensor<i64>
  %range = "tf.Range"(%zero, %many, %one) : (tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<?xi64>
  %quotient = "tf.FloorDiv"(%one, %zero) : (tensor<i64>, tensor<i64>) -> tensor<i64>
  return %range, %quotient : tensor<?xi64>, tensor<i64>
}

func.func @zeros_that_may_broadcast(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %row = arith.constant dense<0.0> : tensor<1x2xf32>
  %rows = arith.constant dense<0.0> : tensor<3x2xf32>
  %0 = "tf.AddV2"(%x, %row) : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  %1 = "tf.AddV2"(%0, %rows) : (tensor<?x2xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  return %1 : tensor<?x2xf32>
}
