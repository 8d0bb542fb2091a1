// RUN: tfmill opt %s -tfl-optimize-batch-matmul

func.func @constant_weights(%x: tensor<?x3x2xf32>) -> tensor<?x3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %y = "tfl.batch_matmul"(%x, %w) {adj_x = false, adj_y = false} : (tensor<?x3x2xf32>, tensor<2x2xf32>) -> tensor<?x3x2xf32>
  return %y : tensor<?x3x2xf32>
}

// Stays.
func.func @a_matrix_for_each_batch(%x: tensor<2x3x2xf32>, %w: tensor<2x2x2xf32>) -> tensor<2x3x2xf32> {
  %y = "tfl.batch_matmul"(%x, %w) {adj_x = false, adj_y = false} : (tensor<2x3x2xf32>, tensor<2x2x2xf32>) -> tensor<2x3x2xf32>
  return %y : tensor<2x3x2xf32>
}
