// RUN: tfmill opt %s -build-stablehlo-composite -stablehlo-custom-call-legalize-composite -composite-lowering -symbol-dce

// The inputs stand in the order of their positions, not of their marks.
func.func @lookup(%rows: tensor<5x2xf32>, %flat: tensor<3xi32>) -> tensor<3x2xf32> {
  %0 = stablehlo.custom_call @mark_tensor(%rows) {backend_config = "{\"name\": \"my.lookup\", \"id\": \"a\", \"pos\": 1, \"is_input\": true}"} : (tensor<5x2xf32>) -> tensor<5x2xf32>
  %1 = stablehlo.custom_call @mark_tensor(%flat) {backend_config = "{\"name\": \"my.lookup\", \"id\": \"a\", \"pos\": 0, \"is_input\": true}"} : (tensor<3xi32>) -> tensor<3xi32>
  %2 = "stablehlo.torch_index_select"(%0, %1) {dim = 0, batch_dims = 0} : (tensor<5x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  %3 = stablehlo.custom_call @mark_tensor(%2) {backend_config = "{\"name\": \"my.lookup\", \"id\": \"a\", \"pos\": 0, \"is_input\": false, \"attr\": {\"size\": [3, 2], \"mode\": \"clip\"}}"} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %3 : tensor<3x2xf32>
}

// The marks do not enclose the second operand, so they only go.
func.func @open(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @mark_tensor(%x) {backend_config = "{\"name\": \"aten.hardswish.default\", \"id\": \"b\", \"pos\": 0, \"is_input\": true}"} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.add %0, %y : tensor<2xf32>
  %2 = stablehlo.custom_call @mark_tensor(%1) {backend_config = "{\"name\": \"aten.hardswish.default\", \"id\": \"b\", \"pos\": 0, \"is_input\": false}"} : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

func.func private @curve(tensor<2xf32>) -> tensor<2xf32>

// The second has an attribute that the builtin knows nothing of.
func.func @called(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @stablehlo.composite(%x) {called_computations = [@curve], composite.backend_config = {name = "tfl.gelu", attributes = {approximate = true}}} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.custom_call @stablehlo.composite(%0) {called_computations = [@curve], composite.backend_config = {name = "tfl.gelu", attributes = {approximate = true, gain = 2}}} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
