// RUN: tfmill opt %s -optimize-tf-for-tfrt -tf-identity-propagation -tf-restore-pruning '-tfrt-reconfig-batch-op=tfrt-min-num-batch-threads=4 tfrt-max-batch-size=16' -tf-device-cleanup -canonicalize
// Each small pass changes one op.
func.func @main(%x: tensor<4xf32>, %path: tensor<!tf_type.string>, %names: tensor<1x!tf_type.string>) -> (tensor<i32>, tensor<4xf32>) {
  %index = "tf.DeviceIndex"() {device = "/device:GPU:0", device_names = ["CPU", "GPU"]} : () -> tensor<i32>
  %unused = "tf.RestoreV2"(%path, %names, %names) : (tensor<!tf_type.string>, tensor<1x!tf_type.string>, tensor<1x!tf_type.string>) -> tensor<4xf32>
  %copy = "tf.Identity"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %0 = "tf.BatchFunction"(%copy) {f = @f, device = "/CPU:0", batch_timeout_micros = 10, max_batch_size = 8, num_batch_threads = 1, operandSegmentSizes = array<i32: 1, 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return %index, %0 : tensor<i32>, tensor<4xf32>
}
func.func private @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
