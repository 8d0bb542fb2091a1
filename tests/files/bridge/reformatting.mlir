// RUN: tfmill opt %s -tf-tpu-merge-variables-with-execute -tf-tpu-variable-runtime-reformatting
// The loop's program updates its variable in place, in its own format until the loop ends.
func.func @main(%v0: tensor<!tf_type.resource<tensor<4xf32>>>, %v1: tensor<!tf_type.resource<tensor<4xf32>>>, %go: tensor<i1>) {
  "tf.WhileRegion"() ({
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
    %c:2 = "tf_device.launch"() ({
      %p:2 = "tf._TPUCompileMlir"() {metadata = "\0A\00", mlir_module = ""} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
      tf_device.return %p#0, %p#1 : tensor<!tf_type.string>, tensor<3x!tf_type.string>
    }) {device = "/CPU:0"} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
    tf_device.replicate([%v0, %v1] as %v: tensor<!tf_type.resource<tensor<4xf32>>>) {n = 2 : i32, _mirrored_variable_indices = [0], devices = {TPU_REPLICATED_CORE_0 = ["/TPU:0", "/TPU:1"]}} {
      %old = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
      %new = "tf_device.launch"() ({
        %e = "tf.TPUExecute"(%old, %c#1) : (tensor<4xf32>, tensor<3x!tf_type.string>) -> tensor<4xf32>
        tf_device.return %e : tensor<4xf32>
      }) {device = "TPU_REPLICATED_CORE_0"} : () -> tensor<4xf32>
      "tf.AssignVariableOp"(%v, %new) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
    }
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : () -> ()
  return
}
