// RUN: tfmill opt %s -tfl-fit-target=target=micro -tfl-post-quantize-remove-qdq -canonicalize -tfl-check-target=target=micro

!fine = !quant.uniform<i8:f32, 0.01:-128>
!coarse = !quant.uniform<i8:f32, 2.0:3>

// Keras 3's UpSampling2D.
func.func @upsample(%x: tensor<1x3x1x4x5xf32>) -> tensor<1x6x4x2x5xf32> {
  %rows = arith.constant dense<[1, 1, 2, 1, 1]> : tensor<5xi32>
  %shape = arith.constant dense<[1, 6, 4, 1, 5]> : tensor<5xi32>
  %pixels = arith.constant dense<[1, 1, 1, 2, 1]> : tensor<5xi32>
  %0 = "tfl.tile"(%x, %rows) : (tensor<1x3x1x4x5xf32>, tensor<5xi32>) -> tensor<1x3x2x4x5xf32>
  %1 = "tfl.reshape"(%0, %shape) : (tensor<1x3x2x4x5xf32>, tensor<5xi32>) -> tensor<1x6x4x1x5xf32>
  %2 = "tfl.tile"(%1, %pixels) : (tensor<1x6x4x1x5xf32>, tensor<5xi32>) -> tensor<1x6x4x2x5xf32>
  return %2 : tensor<1x6x4x2x5xf32>
}

// The kernel would ignore the new scale.
func.func @relu6(%x: tensor<4x!coarse>) -> tensor<4x!fine> {
  %0 = "tfl.relu6"(%x) : (tensor<4x!coarse>) -> tensor<4x!fine>
  return %0 : tensor<4x!fine>
}

// The kernel would ignore the activation.
func.func @clamped_sum(%x: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tfl.add %x, %x {fused_activation_function = "RELU"} : tensor<4xi32>
  return %0 : tensor<4xi32>
}

// The kernel would pad with 0, which is not the zero point.
func.func @blocks(%x: tensor<1x4x2x!coarse>) -> tensor<2x3x2x!coarse> {
  %block = arith.constant dense<2> : tensor<1xi32>
  %margins = arith.constant dense<1> : tensor<1x2xi32>
  %0 = "tfl.space_to_batch_nd"(%x, %block, %margins) : (tensor<1x4x2x!coarse>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<2x3x2x!coarse>
  return %0 : tensor<2x3x2x!coarse>
}

// One kernel has no integers, and the other would abort. Nothing is rounded between them.
func.func @in_float(%x: tensor<4x!coarse>) -> tensor<4xi1> {
  %0 = "tfl.exp"(%x) : (tensor<4x!coarse>) -> tensor<4x!coarse>
  %1 = "tfl.less"(%0, %x) : (tensor<4x!coarse>, tensor<4x!coarse>) -> tensor<4xi1>
  return %1 : tensor<4xi1>
}
