// RUN: tfmill opt %s -tf-executor-island-coarsening

// The first two islands merge. The last cannot join them: the switch stands in between.
func.func @around_a_switch(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %a:2 = tf_executor.island wraps "tf.Abs"(%x) : (tensor<f32>) -> tensor<f32>
    %b:2 = tf_executor.island wraps "tf.Neg"(%a#0) : (tensor<f32>) -> tensor<f32>
    %s:3 = tf_executor.Switch %b#0, %p : tensor<f32>
    %c:2 = tf_executor.island wraps "tf.Mul"(%a#0, %s#1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    tf_executor.fetch %c#0 : tensor<f32>
  }
  return %0 : tensor<f32>
}
