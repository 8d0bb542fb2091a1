// RUN: tfmill opt %s -input-lowering-metrics-pass -mlir-pass-statistics
// Two tf.Where and one tf.Unique in one function, and none in the other.
func.func @dynamic(%x: tensor<4xf32>) {
  %0 = "tf.Where"(%x) : (tensor<4xf32>) -> tensor<?x1xi64>
  %1 = "tf.Where"(%x) : (tensor<4xf32>) -> tensor<?x1xi64>
  %2:2 = "tf.Unique"(%x) : (tensor<4xf32>) -> (tensor<?xf32>, tensor<4xi32>)
  return
}
func.func @static() {
  return
}
