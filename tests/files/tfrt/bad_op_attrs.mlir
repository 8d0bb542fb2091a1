// RUN: tfmill opt %s -split-input-file
// Each entry must be a pair with a string as its key. The last op is sound.
func.func @f(%c: !tfrt.chain) {
  %0 = "tfrt_fallback_async.createop"(%c) {device = "cpu", num_args = 1, op_attrs = [1], op_func_attrs = [], op_key = 0, op_name = "tf.Sin"} : (!tfrt.chain) -> !tfrt.chain
  tfrt.return
}
// -----
func.func @f(%c: !tfrt.chain) {
  %0 = "tfrt_fallback_async.createop"(%c) {device = "cpu", num_args = 1, op_attrs = [["T"]], op_func_attrs = [], op_key = 0, op_name = "tf.Sin"} : (!tfrt.chain) -> !tfrt.chain
  tfrt.return
}
// -----
func.func @f(%c: !tfrt.chain) {
  %0 = "tfrt_fallback_async.createop"(%c) {device = "cpu", num_args = 1, op_attrs = [[0, f32]], op_func_attrs = [], op_key = 0, op_name = "tf.Sin"} : (!tfrt.chain) -> !tfrt.chain
  tfrt.return
}
// -----
func.func @f() {
  "tfrt_fallback_async.executeop"() {device = "cpu", op_attrs = [["T", f32, f32]], op_func_attrs = [], op_key = 0, op_name = "tf.NoOp"} : () -> ()
  tfrt.return
}
// -----
func.func @f(%c: !tfrt.chain) {
  %0 = "tfrt_fallback_async.createop"(%c) {device = "cpu", num_args = 1, op_attrs = [["T", f32]], op_func_attrs = [], op_key = 0, op_name = "tf.Sin"} : (!tfrt.chain) -> !tfrt.chain
  tfrt.return
}
