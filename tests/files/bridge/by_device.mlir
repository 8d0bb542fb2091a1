// RUN: tfmill opt %s -tf-device-cluster-formation -tf-device-launch-outlining -tf-device-convert-launch-func-to-tf-call -tf-device-attribute-to-launch
// The unplaced op in between forces two launches.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.Sin"(%x) {device = "/job:w/task:1/device:CPU:0"} : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.Cos"(%x) {device = "/job:w/task:1/device:CPU:0"} : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "tf.AddV2"(%0, %1) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %3 = "tf.Exp"(%2) {device = "/job:w/task:1/device:CPU:0"} : (tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}
