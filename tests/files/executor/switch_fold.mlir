// RUN: tfmill opt %s -tf-switch-fold -tf-executor-graph-pruning

func.func @only_inference_is_left(%x: tensor<f32>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %no:2 = tf_executor.island wraps "tf.Const"() {value = dense<false> : tensor<i1>} : () -> tensor<i1>
    %training:2 = tf_executor.island wraps "tf.PlaceholderWithDefault"(%no#0) : (tensor<i1>) -> tensor<i1>
    %s:3 = tf_executor.Switch %x, %training#0 : tensor<f32>
    %infer:2 = tf_executor.island wraps "tf.Abs"(%s#0) : (tensor<f32>) -> tensor<f32>
    %train:2 = tf_executor.island wraps "tf.Neg"(%s#1) : (tensor<f32>) -> tensor<f32>
    %m:3 = tf_executor.Merge %infer#0, %train#0 : tensor<f32>
    tf_executor.fetch %m#0 : tensor<f32>
  }
  return %0 : tensor<f32>
}
