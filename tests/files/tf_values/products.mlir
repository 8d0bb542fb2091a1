// RUN: tfmill opt %s -tf-broadcast-fold -tf-batch-matmul-to-tf-einsum -tf-einsum -tf-unroll-batch-matmul

func.func @shared_weights(%x: tensor<2x3x4xf32>, %w: tensor<5x4xf32>) -> tensor<2x3x5xf32> {
  %shape = arith.constant dense<[2, 5, 4]> : tensor<3xi32>
  %both = "tf.BroadcastTo"(%w, %shape) : (tensor<5x4xf32>, tensor<3xi32>) -> tensor<2x5x4xf32>
  %y = "tf.BatchMatMulV2"(%x, %both) <{adj_y = true}> : (tensor<2x3x4xf32>, tensor<2x5x4xf32>) -> tensor<2x3x5xf32>
  return %y : tensor<2x3x5xf32>
}

func.func @outer(%a: tensor<?xf32>, %b: tensor<3xf32>) -> tensor<?x3xf32> {
  %y = "tf.Einsum"(%a, %b) <{equation = "i,j->ij"}> : (tensor<?xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
