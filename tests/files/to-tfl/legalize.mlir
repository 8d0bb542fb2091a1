// RUN: tfmill opt %s -tfl-prepare-tf -tfl-legalize-tf -canonicalize -cse
func.func @channels_first_conv(%x: tensor<1x2x5x5xf32>) -> tensor<1x1x5x4xf32> {
  %w = "tf.Const"() {value = dense<[[[[1.0], [2.0]], [[3.0], [4.0]]]]> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %y = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x2x5x5xf32>, tensor<1x2x2x1xf32>) -> tensor<1x1x5x4xf32>
  return %y : tensor<1x1x5x4xf32>
}

func.func @grouped_conv_is_depthwise(%x: tensor<?x4x4x2xf32>, %w: tensor<3x3x1x4xf32>) -> tensor<?x4x4x4xf32> {
  %y = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x4x4x2xf32>, tensor<3x3x1x4xf32>) -> tensor<?x4x4x4xf32>
  return %y : tensor<?x4x4x4xf32>
}

func.func @comparison_broadcasts_only_to_rank_4(%a: tensor<2x1x1x1x2xf32>, %b: tensor<2xf32>) -> tensor<2x1x1x1x2xi1> {
  %y = "tf.Less"(%a, %b) : (tensor<2x1x1x1x2xf32>, tensor<2xf32>) -> tensor<2x1x1x1x2xi1>
  return %y : tensor<2x1x1x1x2xi1>
}

func.func @far_bound_stays_far(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = "tf.Const"() {value = dense<1> : tensor<1xi64>} : () -> tensor<1xi64>
  %far = "tf.Const"() {value = dense<9223372036854775807> : tensor<1xi64>} : () -> tensor<1xi64>
  %y = "tf.StridedSlice"(%x, %one, %far, %one) : (tensor<?xf32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @no_kernel_for_doubles(%x: tensor<2xf64>) -> tensor<2xf64> {
  %y = "tf.Exp"(%x) : (tensor<2xf64>) -> tensor<2xf64>
  return %y : tensor<2xf64>
}
