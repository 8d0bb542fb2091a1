// RUN: tfmill opt %s -prepare-tpu-computation-for-tf-export
// The sharding becomes an op, the shape function a function, and the second transfer follows the first.
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{replicated}"}) -> tensor<4xf32> {
  "tf.XlaSendToHost"(%x) {key = "k"} : (tensor<4xf32>) -> ()
  %0 = "tf._XlaHostComputeMlir"(%x) {send_key = "s", recv_key = "r", host_mlir_module = "func.func @host_func(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }"} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
