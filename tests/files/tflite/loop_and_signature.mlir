// RUN: tfmill translate %s -mlir-to-tflite-flatbuffer --use-buffer-offset | tfmill translate - -tflite-flatbuffer-to-mlir

// The loop's body reads %step from outside, so the file must pass it along.
module attributes {tf_saved_model.semantics, tfl.metadata = {author = "tests"}} {
  func.func @count(%start: tensor<i32> {tf_saved_model.index_path = ["start"]},
                   %step: tensor<i32> {tf_saved_model.index_path = ["step"]})
      -> (tensor<i32> {tf_saved_model.index_path = ["end"]})
      attributes {tf.entry_function = {inputs = "start:0,step:0", outputs = "end:0"},
                  tf_saved_model.exported_names = ["serving_default"]} {
    %limit = arith.constant dense<10> : tensor<i32>
    %end = "tfl.while"(%start) ({
    ^bb0(%i: tensor<i32>):
      %more = "tfl.less"(%i, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tfl.yield"(%more) : (tensor<i1>) -> ()
    }, {
    ^bb0(%i: tensor<i32>):
      %next = tfl.add %i, %step {fused_activation_function = "NONE"} : tensor<i32>
      "tfl.yield"(%next) : (tensor<i32>) -> ()
    }) : (tensor<i32>) -> tensor<i32>
    return %end : tensor<i32>
  }
}
