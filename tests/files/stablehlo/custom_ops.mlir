// RUN: tfmill opt %s -stablehlo-composite-legalize-tfl-custom -tfxla-device-specific-transforms=device-type=XLA_TPU_JIT
func.func private @body(tensor<8xf32>, tensor<8xf32>, tensor<2xf32>) -> tensor<8xf32>

func.func @main(%cache: tensor<8xf32>, %new: tensor<2xf32>) -> (tensor<8xf32>, tensor<i32>) {
  %0 = stablehlo.composite "odml.update_kv_cache" %cache, %cache, %new {decomposition = @body} : (tensor<8xf32>, tensor<8xf32>, tensor<2xf32>) -> tensor<8xf32>
  %1 = stablehlo.composite "my.own" %0, %0, %new {decomposition = @body} : (tensor<8xf32>, tensor<8xf32>, tensor<2xf32>) -> tensor<8xf32>
  %2 = "tf.StatelessRandomGetAlg"() : () -> tensor<i32>
  return %1, %2 : tensor<8xf32>, tensor<i32>
}
