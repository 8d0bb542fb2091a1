// RUN: tfmill opt %s -split-input-file -tf-embedding-pipelining
// The lookup of one step runs with the update of the step before the last. Each program has one
// input for the table, and the sum of the losses stays one step behind the counter.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%table: !var, %steps: tensor<i32>, %zero: tensor<f32>) -> tensor<f32> {
  %0:3 = "tf.While"(%steps, %table, %zero) {cond = @more, body = @step, is_stateless = false} : (tensor<i32>, !var, tensor<f32>) -> (tensor<i32>, !var, tensor<f32>)
  return %0#2 : tensor<f32>
}
func.func private @more(%left: tensor<i32>, %table: !var, %sum: tensor<f32>) -> tensor<i32> {
  return %left : tensor<i32>
}
func.func private @step(%left: tensor<i32>, %table: !var, %sum: tensor<f32>) -> (tensor<i32>, !var, tensor<f32>) {
  "tf.TPUReplicateMetadata"() {_replication_info = "train", _xla_compile_device_type = "TPU", num_replicas = 1 : i64} : () -> ()
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %next = "tf.Sub"(%left, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %rows = "tf.TPUReplicatedInput"(%table) : (!var) -> !var
  %found = "tf.ReadVariableOp"(%rows) {_replication_info = "train", _xla_compile_device_type = "TPU", _embedding_pipelining = "forward"} : (!var) -> tensor<f32>
  %loss = "tf.Square"(%found) {_replication_info = "train", _xla_compile_device_type = "TPU"} : (tensor<f32>) -> tensor<f32>
  "tf.AssignSubVariableOp"(%rows, %loss) {_replication_info = "train", _xla_compile_device_type = "TPU", _embedding_pipelining = "backward"} : (!var, tensor<f32>) -> ()
  %out = "tf.TPUReplicatedOutput"(%loss) : (tensor<f32>) -> tensor<f32>
  %total = "tf.AddV2"(%sum, %out) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %next, %table, %total : tensor<i32>, !var, tensor<f32>
}

// -----
// Stays in sequence: the condition needs what the TPU computes.
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.While"(%x) {cond = @more, body = @step, is_stateless = false} : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @more(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
func.func private @step(%x: tensor<f32>) -> tensor<f32> {
  "tf.TPUReplicateMetadata"() {_replication_info = "train", _xla_compile_device_type = "TPU", num_replicas = 1 : i64} : () -> ()
  %found = "tf.Neg"(%x) {_replication_info = "train", _xla_compile_device_type = "TPU", _embedding_pipelining = "forward"} : (tensor<f32>) -> tensor<f32>
  %loss = "tf.Square"(%found) {_replication_info = "train", _xla_compile_device_type = "TPU"} : (tensor<f32>) -> tensor<f32>
  %out = "tf.TPUReplicatedOutput"(%loss) : (tensor<f32>) -> tensor<f32>
  return %out : tensor<f32>
}

// -----
// Stays in sequence: the lookup reads a variable that the other cores write.
!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @main(%scale: !var, %steps: tensor<i32>) {
  %0:2 = "tf.While"(%steps, %scale) {cond = @more, body = @step, is_stateless = false} : (tensor<i32>, !var) -> (tensor<i32>, !var)
  return
}
func.func private @more(%left: tensor<i32>, %scale: !var) -> tensor<i32> {
  return %left : tensor<i32>
}
func.func private @step(%left: tensor<i32>, %scale: !var) -> (tensor<i32>, !var) {
  "tf.TPUReplicateMetadata"() {_replication_info = "train", _xla_compile_device_type = "TPU", num_replicas = 1 : i64} : () -> ()
  %found = "tf.ReadVariableOp"(%scale) {_replication_info = "train", _xla_compile_device_type = "TPU", _embedding_pipelining = "forward"} : (!var) -> tensor<f32>
  "tf.AssignAddVariableOp"(%scale, %found) {_replication_info = "train", _xla_compile_device_type = "TPU"} : (!var, tensor<f32>) -> ()
  return %left, %scale : tensor<i32>, !var
}
