// RUN: tfmill opt %s -tfl-push-transpose-through-ewise -canonicalize

func.func @pair_cancels(%x: tensor<1x4x4x2xf32>) -> tensor<1x6x6x2xf32> {
  %first = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %last = arith.constant dense<[0, 2, 3, 1]> : tensor<4xi32>
  %k = arith.constant dense<[[[1.0]], [[2.0]]]> : tensor<2x1x1xf32>
  %margins = arith.constant dense<[[0, 0], [0, 0], [1, 1], [1, 1]]> : tensor<4x2xi32>
  %planes = "tfl.transpose"(%x, %first) : (tensor<1x4x4x2xf32>, tensor<4xi32>) -> tensor<1x2x4x4xf32>
  %scaled = "tfl.mul"(%planes, %k) {fused_activation_function = "NONE"} : (tensor<1x2x4x4xf32>, tensor<2x1x1xf32>) -> tensor<1x2x4x4xf32>
  %padded = "tfl.pad"(%scaled, %margins) : (tensor<1x2x4x4xf32>, tensor<4x2xi32>) -> tensor<1x2x6x6xf32>
  %y = "tfl.transpose"(%padded, %last) : (tensor<1x2x6x6xf32>, tensor<4xi32>) -> tensor<1x6x6x2xf32>
  return %y : tensor<1x6x6x2xf32>
}
