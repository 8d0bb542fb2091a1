// RUN: tfmill opt %s -stablehlo-ext-legalize-quant-composite -uniform-quantized-stablehlo-to-tfl -stablehlo-legalize-quantized-op-to-qdq

!bytes = !quant.uniform<i8:f32, 0.5:3>
!wide = !quant.uniform<u16:f32, 0.25:100>

// The sum and the broadcast have builtins. The sine is computed in float, and so is the loop's value.
func.func @loop(%x: tensor<2x!bytes>, %again: tensor<i1>) -> tensor<3x2x!bytes> {
  %0 = stablehlo.while(%it = %x) : tensor<2x!bytes> cond {
    stablehlo.return %again : tensor<i1>
  } do {
    %1 = stablehlo.sine %it : tensor<2x!bytes>
    %2 = stablehlo.add %1, %x : tensor<2x!bytes>
    stablehlo.return %2 : tensor<2x!bytes>
  }
  %3 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<2x!bytes>) -> tensor<3x2x!bytes>
  return %3 : tensor<3x2x!bytes>
}

// LiteRT has no such type, so the rounding is arithmetic.
func.func @unsigned_words(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!wide>
  %1 = stablehlo.uniform_dequantize %0 : (tensor<2x!wide>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

func.func private @rounding(tensor<2xf32>) -> tensor<2xf32>

// Four bits are cut out of a byte. Scales in blocks keep their decomposition.
func.func @stated(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.composite "quant.fake_quant" %x {composite_attributes = {dtype = i4, scale = 0.5}, decomposition = @rounding} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.composite "quant.fake_quant" %0 {composite_attributes = {dtype = i4, scale = 0.5, block_shape = [2]}, decomposition = @rounding} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
