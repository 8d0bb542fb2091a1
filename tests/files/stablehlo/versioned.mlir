// RUN: tfmill opt %s -reconcile-unrealized-casts -stablehlo-legalize-vhlo | tfmill opt - -vhlo-legalize-stablehlo
func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xi1> {
  %there = builtin.unrealized_conversion_cast %x : tensor<2x3xf32> to tensor<6xf32>
  %back = builtin.unrealized_conversion_cast %there : tensor<6xf32> to tensor<2x3xf32>
  %0 = stablehlo.transpose %back, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = stablehlo.custom_call @f(%0) {api_version = 2 : i32, notes = {a = [1.5 : f32, "b"], c = {d = true}}} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %2 = stablehlo.compare LT, %0, %1 : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xi1>
  return %2 : tensor<3x2xi1>
}
