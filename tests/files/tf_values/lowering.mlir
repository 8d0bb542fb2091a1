// RUN: tfmill opt %s -tf-decompose -test-tf-lower-tf -cse

// Ops that cannot be folded themselves, so that the constants show what their lowerings compute.
func.func @values() -> (tensor<1x2xi32>, tensor<2xi32>, tensor<3xf32>, tensor<1x1x2x1xf32>, tensor<4xf32>) {
  %sorted = arith.constant dense<[[1, 3, 3, 7]]> : tensor<1x4xi32>
  %sought = arith.constant dense<[[3, 8]]> : tensor<1x2xi32>
  %places = "tf.LowerBound"(%sorted, %sought) : (tensor<1x4xi32>, tensor<1x2xi32>) -> tensor<1x2xi32>

  %matrix = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %one = arith.constant dense<1> : tensor<i32>
  %diagonal = "tf.MatrixDiagPartV3"(%matrix, %one, %one) : (tensor<2x3xi32>, tensor<i32>, tensor<i32>) -> tensor<2xi32>

  %x = arith.constant dense<[-9.0, 0.4, 9.0]> : tensor<3xf32>
  %levels = "tf.FakeQuantWithMinMaxArgs"(%x) <{min = -2.5 : f32, max = 4.5 : f32, num_bits = 3}> : (tensor<3xf32>) -> tensor<3xf32>

  %image = arith.constant dense<[[[[1.0], [3.0], [5.0], [9.0]]]]> : tensor<1x1x4x1xf32>
  %size = arith.constant dense<[1, 2]> : tensor<2xi32>
  %halved = "tf.ResizeArea"(%image, %size) : (tensor<1x1x4x1xf32>, tensor<2xi32>) -> tensor<1x1x2x1xf32>

  %spectrum = arith.constant dense<[(8.0, 0.0), (0.0, 0.0), (4.0, 0.0)]> : tensor<3xcomplex<f32>>
  %length = arith.constant dense<4> : tensor<1xi32>
  %signal = "tf.IRFFT"(%spectrum, %length) : (tensor<3xcomplex<f32>>, tensor<1xi32>) -> tensor<4xf32>
  return %places, %diagonal, %levels, %halved, %signal : tensor<1x2xi32>, tensor<2xi32>, tensor<3xf32>, tensor<1x1x2x1xf32>, tensor<4xf32>
}
