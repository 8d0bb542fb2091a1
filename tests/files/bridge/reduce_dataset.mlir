// RUN: tfmill opt %s -tf-decompose-reduce-dataset
// The loop ends once the iterator has no value; only the call is marked to be compiled.
func.func @main(%data: tensor<!tf_type.variant>, %sum: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.ReduceDataset"(%data, %sum) {_xla_compile_device_type = "TPU", Tstate = [f32], Targuments = [], f = @add, output_shapes = [#tf_type.shape<4>], output_types = [f32]} : (tensor<!tf_type.variant>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func private @add(%sum: tensor<4xf32>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.AddV2"(%sum, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
