// RUN: tfmill opt %s -xla-legalize-tf-communication
// The token passes a case and a call. Channel 1 is taken, and @quiet needs no token.
func.func @main(%which: tensor<i32>, %x: tensor<2xf32>, %given: !mhlo.token) -> tensor<2xf32> {
  %sent = "mhlo.send"(%x, %given) {channel_handle = #mhlo.channel_handle<handle = 1, type = 1>} : (tensor<2xf32>, !mhlo.token) -> !mhlo.token
  %0 = "mhlo.case"(%which) ({
    %1 = func.call @quiet(%x) : (tensor<2xf32>) -> tensor<2xf32>
    mhlo.return %1 : tensor<2xf32>
  }, {
    %1 = func.call @ask() : () -> tensor<2xf32>
    mhlo.return %1 : tensor<2xf32>
  }) : (tensor<i32>) -> tensor<2xf32>
  "tf.XlaSendToHost"(%0) {key = "chosen"} : (tensor<2xf32>) -> ()
  return %0 : tensor<2xf32>
}

func.func private @ask() -> tensor<2xf32> {
  %0 = "tf.XlaRecvFromHost"() {key = "answer", shape = #tf_type.shape<2>} : () -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @quiet(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
