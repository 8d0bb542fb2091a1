// RUN: tfmill opt %s -tf-embedding-program-key -tf-move-tpu-compile-to-front -tf-tpu-dynamic-layout-pass -tf-tpu-update-embedding-enqueue-op-inputs -tf-rewrite-tpu-embedding-ops
// Ops on the host that need the program: for its key, or for the layout of an input.
func.func @embedding(%placeholder: tensor<3x!tf_type.string>, %ids: tensor<4xi32>, %mode: tensor<!tf_type.string>) {
  "tf.Prepare"(%placeholder) {mini_batch_splits = ""} : (tensor<3x!tf_type.string>) -> ()
  "tf.EnqueueTPUEmbeddingIntegerBatch"(%ids, %mode) {_tpu_embedding_layer = "a"} : (tensor<4xi32>, tensor<!tf_type.string>) -> ()
  %0 = "tf.RecvTPUEmbeddingActivations"() {_tpu_embedding_layer = "a", config = ""} : () -> tensor<4xf32>
  %c:2 = "tf_device.launch"() ({
    %p:2 = "tf._TPUCompileMlir"() {metadata = "\0A\00", mlir_module = ""} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
    tf_device.return %p#0, %p#1 : tensor<!tf_type.string>, tensor<3x!tf_type.string>
  }) {device = "/CPU:0"} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
  return
}
func.func @layout(%iterator: tensor<!tf_type.resource> {tf.device = "/CPU:0"}) {
  %x = "tf.IteratorGetNext"(%iterator) {device = "/CPU:0"} : (tensor<!tf_type.resource>) -> tensor<4xf32>
  %c:2 = "tf_device.launch"() ({
    %p:2 = "tf._TPUCompileMlir"() {metadata = "\0A\00", mlir_module = ""} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
    tf_device.return %p#0, %p#1 : tensor<!tf_type.string>, tensor<3x!tf_type.string>
  }) {device = "/CPU:0"} : () -> (tensor<!tf_type.string>, tensor<3x!tf_type.string>)
  "tf_device.launch"() ({
    "tf.TPUExecute"(%x, %c#1) : (tensor<4xf32>, tensor<3x!tf_type.string>) -> ()
    tf_device.return
  }) {device = "/TPU:0"} : () -> ()
  return
}
