// RUN: tfmill opt %s -verify-quant-legalization
func.func @plain(%x: tensor<3xui16>) -> tensor<3xui16> {
  return %x : tensor<3xui16>
}

func.func @left(%x: tensor<3x!tf_type.quint16>) -> tensor<3x!tf_type.quint16> {
  %0 = "tf.Identity"(%x) : (tensor<3x!tf_type.quint16>) -> tensor<3x!tf_type.quint16>
  return %0 : tensor<3x!tf_type.quint16>
}
