// RUN: tfmill opt %s -compose-uniform-quantized-type

func.func private @uniform_quantize(tensor<1x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2xi8>
func.func private @uniform_dequantize(tensor<1x2xi8>, tensor<f32>, tensor<i8>) -> tensor<1x2xf32>

func.func @dense(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %inverse = stablehlo.constant dense<4.0> : tensor<f32>
  %zero = stablehlo.constant dense<3> : tensor<i8>
  %weights = stablehlo.constant dense<[[1.0, -2.0], [5.0, 4.0]]> : tensor<2x2xf32>
  %offsets = stablehlo.constant dense<[[18.0, 6.0]]> : tensor<1x2xf32>
  %scales = stablehlo.constant dense<[[0.125, 0.5]]> : tensor<1x2xf32>
  %0 = call @uniform_quantize(%x, %inverse, %zero) : (tensor<1x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2xi8>
  %1 = stablehlo.convert %0 : (tensor<1x2xi8>) -> tensor<1x2xf32>
  %2 = stablehlo.dot_general %1, %weights, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %3 = stablehlo.subtract %2, %offsets : tensor<1x2xf32>
  %4 = stablehlo.multiply %3, %scales : tensor<1x2xf32>
  %5 = call @uniform_quantize(%4, %inverse, %zero) : (tensor<1x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2xi8>
  %6 = call @uniform_dequantize(%5, %inverse, %zero) : (tensor<1x2xi8>, tensor<f32>, tensor<i8>) -> tensor<1x2xf32>
  return %6 : tensor<1x2xf32>
}

// These offsets are not those of the zero point: they hold a bias too.
func.func @biased(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %inverse = stablehlo.constant dense<4.0> : tensor<f32>
  %zero = stablehlo.constant dense<3> : tensor<i8>
  %weights = stablehlo.constant dense<[[1.0, -2.0], [5.0, 4.0]]> : tensor<2x2xf32>
  %offsets = stablehlo.constant dense<[[18.0, 7.0]]> : tensor<1x2xf32>
  %scales = stablehlo.constant dense<[[0.125, 0.5]]> : tensor<1x2xf32>
  %0 = call @uniform_quantize(%x, %inverse, %zero) : (tensor<1x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2xi8>
  %1 = stablehlo.convert %0 : (tensor<1x2xi8>) -> tensor<1x2xf32>
  %2 = stablehlo.dot_general %1, %weights, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %3 = stablehlo.subtract %2, %offsets : tensor<1x2xf32>
  %4 = stablehlo.multiply %3, %scales : tensor<1x2xf32>
  %5 = call @uniform_quantize(%4, %inverse, %zero) : (tensor<1x2xf32>, tensor<f32>, tensor<i8>) -> tensor<1x2xi8>
  %6 = call @uniform_dequantize(%5, %inverse, %zero) : (tensor<1x2xi8>, tensor<f32>, tensor<i8>) -> tensor<1x2xf32>
  return %6 : tensor<1x2xf32>
}
