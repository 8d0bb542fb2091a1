// RUN: tfmill opt %s -tf-stablehlo-lift-quantizable-spots-as-functions
func.func @dense(%x: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %w = stablehlo.constant dense<0.5> : tensor<2x3xf32>
  %b = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x3xf32>) -> tensor<?x3xf32>
  %1 = shape.shape_of %0 : tensor<?x3xf32> -> tensor<2xindex>
  %2 = stablehlo.dynamic_broadcast_in_dim %b, %1, dims = [1] : (tensor<3xf32>, tensor<2xindex>) -> tensor<?x3xf32>
  %3 = stablehlo.add %2, %0 : tensor<?x3xf32>
  return %3 : tensor<?x3xf32>
}

// The sums are needed too, so the rectifier stays outside.
func.func @shared(%x: tensor<1x2xf32>, %w: tensor<2x3xf32>) -> (tensor<1x3xf32>, tensor<1x3xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<1x3xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x3xf32>) -> tensor<1x3xf32>
  %1 = stablehlo.maximum %0, %zero : tensor<1x3xf32>
  return %0, %1 : tensor<1x3xf32>, tensor<1x3xf32>
}
