// RUN: tfmill opt %s -tfl-optimize

func.func @hard_swish(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = arith.constant dense<3.0> : tensor<f32>
  %k = arith.constant dense<6.0> : tensor<f32>
  %shifted = "tfl.add"(%x, %three) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %gate = "tfl.relu6"(%shifted) : (tensor<4xf32>) -> tensor<4xf32>
  %gated = "tfl.mul"(%x, %gate) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %y = "tfl.div"(%gated, %k) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// Stays: the divisor is not 6.
func.func @almost_hard_swish(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = arith.constant dense<3.0> : tensor<f32>
  %k = arith.constant dense<5.0> : tensor<f32>
  %shifted = "tfl.add"(%x, %three) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %gate = "tfl.relu6"(%shifted) : (tensor<4xf32>) -> tensor<4xf32>
  %gated = "tfl.mul"(%x, %gate) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %y = "tfl.div"(%gated, %k) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @gelu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %half = arith.constant dense<0.5> : tensor<f32>
  %root = arith.constant dense<1.41421354> : tensor<f32>
  %scaled = "tfl.div"(%x, %root) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %erf = "tf.Erf"(%scaled) : (tensor<4xf32>) -> tensor<4xf32>
  %gate = "tfl.add"(%erf, %one) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %halved = "tfl.mul"(%x, %half) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %y = "tfl.mul"(%halved, %gate) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @leaky_relu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %k = arith.constant dense<0.25> : tensor<f32>
  %scaled = "tfl.mul"(%x, %k) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %y = "tfl.maximum"(%scaled, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// Stays: with a slope above 1 the maximum scales the positive side.
func.func @steep_slope(%x: tensor<4xf32>) -> tensor<4xf32> {
  %k = arith.constant dense<2.0> : tensor<f32>
  %scaled = "tfl.mul"(%x, %k) {fused_activation_function = "NONE"} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %y = "tfl.maximum"(%scaled, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @clamp(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %six = arith.constant dense<6.0> : tensor<f32>
  %low = "tfl.maximum"(%x, %zero) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %y = "tfl.minimum"(%low, %six) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
