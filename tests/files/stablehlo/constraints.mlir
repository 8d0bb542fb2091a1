// RUN: tfmill opt %s -tf-stablehlo-convert-shape-to-stablehlo-with-constraints -tf-stablehlo-unfuse-mhlo-batch-norm
// A scalar's shape is padded with a 1. The norm of an open batch stays whole.
func.func @main(%none: tensor<0xindex>, %one: tensor<1xindex>, %x: tensor<?xf32>, %y: tensor<2xf32>) -> (tensor<?xf32>, tensor<2xf32>) {
  %holds = shape.cstr_broadcastable %none, %one : tensor<0xindex>, tensor<1xindex>
  %0 = shape.assuming %holds -> (tensor<?xf32>) {
    %open = "mhlo.batch_norm_inference"(%x, %y, %y, %y, %y) <{epsilon = 0.5 : f32, feature_index = 0 : i64}> : (tensor<?xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<?xf32>
    shape.assuming_yield %open : tensor<?xf32>
  }
  %1 = "mhlo.batch_norm_inference"(%y, %y, %y, %y, %y) <{epsilon = 0.5 : f32, feature_index = 0 : i64}> : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<?xf32>, tensor<2xf32>
}
