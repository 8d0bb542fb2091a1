// RUN: tfmill opt %s -tf-layout-optimization=force-data-format=NHWC -tf-optimize -tf-fused-kernel-matcher -tf-gpu-op-fusion

func.func @to_channels_last(%x: tensor<1x3x8x8xf32>, %w: tensor<3x3x3x4xf32>, %b: tensor<4xf32>) -> tensor<1x4xf32> {
  %space = arith.constant dense<[2, 3]> : tensor<2xi32>
  %0 = "tf.Conv2D"(%x, %w) <{data_format = "NCHW", padding = "SAME", strides = [1, 1, 2, 1]}> : (tensor<1x3x8x8xf32>, tensor<3x3x3x4xf32>) -> tensor<1x4x4x8xf32>
  %1 = "tf.BiasAdd"(%0, %b) <{data_format = "NCHW"}> : (tensor<1x4x4x8xf32>, tensor<4xf32>) -> tensor<1x4x4x8xf32>
  %2 = "tf.Relu"(%1) : (tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32>
  %3 = "tf.Mean"(%2, %space) : (tensor<1x4x4x8xf32>, tensor<2xi32>) -> tensor<1x4xf32>
  return %3 : tensor<1x4xf32>
}

func.func @scaled_then_normalized(%x: tensor<1x2x2x1xf32>, %s: tensor<2xf32>) -> tensor<1x2x2x2xf32> {
  %w = arith.constant dense<[[[[1.0, 2.0]]]]> : tensor<1x1x1x2xf32>
  %k = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %0 = "tf.Conv2D"(%x, %w) <{padding = "SAME", strides = [1, 1, 1, 1]}> : (tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>) -> tensor<1x2x2x2xf32>
  %1 = "tf.Mul"(%0, %k) : (tensor<1x2x2x2xf32>, tensor<2xf32>) -> tensor<1x2x2x2xf32>
  %2:6 = "tf.FusedBatchNormV3"(%1, %s, %s, %s, %s) <{is_training = false}> : (tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x2x2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %3 = "tf.Relu"(%2#0) : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  return %3 : tensor<1x2x2x2xf32>
}
