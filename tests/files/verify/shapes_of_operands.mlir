// RUN: tfmill opt %s --split-input-file --verify-diagnostics -tfl-runtime-verify

func.func @order(%x: tensor<2x3x4xf32>, %order: tensor<2xi32>) {
  // expected-error@+1 {{has an order of 2 for 3 axes}}
  %0 = "tfl.transpose"(%x, %order) : (tensor<2x3x4xf32>, tensor<2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @rows(%x: tensor<2x5xf32>, %w: tensor<4x3xf32>, %none: none) {
  // expected-error@+1 {{is inconsistent}}
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<2x5xf32>, tensor<4x3xf32>, none) -> tensor<*xf32>
  return
}

// -----

func.func @slice(%x: tensor<4xi64>, %at: tensor<1xi32>) {
  // expected-error@+1 {{has other elements in 'input' than in 'output'}}
  %0 = "tf.Slice"(%x, %at, %at) : (tensor<4xi64>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
  return
}

// -----

func.func @assumed_rank(%x: tensor<*xf32>, %y: tensor<?x?x?xf32>) {
  // expected-warning@+1 {{states the rank of an operand whose type does not}}
  %0 = "tf.Shape"(%x) : (tensor<*xf32>) -> tensor<3xi32>
  %1 = "tf.Shape"(%y) : (tensor<?x?x?xf32>) -> tensor<3xi32>
  return
}
