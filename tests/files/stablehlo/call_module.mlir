// RUN: tfmill opt %s -tf-xla-call-module-serialization -tf-xla-call-module-deserialization -tf-xla-call-module-to-call
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.XlaCallModule"(%x) {Sout = [#tf_type.shape<2>], _entry_function = @exported, module = "", platforms = ["TPU", "CPU"], version = 9 : i64} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @exported(%platform: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32> attributes {_from_xla_call_module} {
  %0 = stablehlo.tanh %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
