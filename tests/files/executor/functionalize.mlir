// RUN: tfmill opt %s -tf-executor-functionalize-control-flow -tf-executor-to-functional-conversion -split-input-file

// The input that the true branch does not touch is passed through.
func.func @conditional(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %s:3 = tf_executor.Switch %x, %p : tensor<f32>
    %neg:2 = tf_executor.island wraps "tf.Neg"(%s#0) : (tensor<f32>) -> tensor<f32>
    %m:3 = tf_executor.Merge %s#1, %neg#0 : tensor<f32> loc("pick")
    tf_executor.fetch %m#0 : tensor<f32>
  }
  return %0 : tensor<f32>
}

// -----

// The limit is an invariant, and the constant step is copied into the body.
func.func @loop(%start: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
  %0 = tf_executor.graph {
    %one:2 = tf_executor.island wraps "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %next:3 = tf_executor.NextIteration.Source : tensor<i32>
    %i:2 = tf_executor.Enter %start frame "count" : tensor<i32>
    %n:2 = tf_executor.Enter %limit frame "count" constant : tensor<i32>
    %step:2 = tf_executor.Enter %one#0 frame "count" constant : tensor<i32>
    %m:3 = tf_executor.Merge %i#0, %next#0 : tensor<i32>
    %less:2 = tf_executor.island wraps "tf.Less"(%m#0, %n#0) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %go:2 = tf_executor.LoopCond %less#0 : tensor<i1>
    %s:3 = tf_executor.Switch %m#0, %go#0 : tensor<i32>
    %exit:2 = tf_executor.Exit %s#0 : tensor<i32> loc("count")
    %sum:2 = tf_executor.island wraps "tf.AddV2"(%s#1, %step#0) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tf_executor.NextIteration.Sink[%next#1] %sum#0 : tensor<i32>
    tf_executor.fetch %exit#0 : tensor<i32>
  }
  return %0 : tensor<i32>
}

// -----

func.func @cut_inside_a_branch(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %s:3 = tf_executor.Switch %x, %p : tensor<f32>
    tf_executor.fetch %s#0 : tensor<f32>
  }
  return %0 : tensor<f32>
}
