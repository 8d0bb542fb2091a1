// RUN: tfmill opt %s -tfl-optimize-op-order

func.func @rows_are_picked_first(%table: tensor<100x8x!quant.uniform<i8:f32, 0.5:-1>>, %rows: tensor<2xi32>) -> tensor<2x8xf32> {
  %floats = "tfl.dequantize"(%table) : (tensor<100x8x!quant.uniform<i8:f32, 0.5:-1>>) -> tensor<100x8xf32>
  %y = "tfl.gather"(%floats, %rows) {axis = 0 : i32, batch_dims = 0 : i32} : (tensor<100x8xf32>, tensor<2xi32>) -> tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}
