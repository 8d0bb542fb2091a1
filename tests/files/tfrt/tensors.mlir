// RUN: tfmill opt %s -canonicalize -tfrt-cross-device-transfer -tfrt-insert-fallback-tensor-copy
// The lighter of two kernels that are each worth a thread gets a copy.
!tensor = !tfrt_fallback.tf_tensor
!handle = !corert.tensorhandle
func.func @two_threads(%x: !tensor) -> (!tensor, !tensor) attributes {tfrt.cost_threshold = 100} {
  %0 = tfrt_fallback_async.executeop key(0) cost(100) device("CPU") "tf.AddN"(%x, %x, %x, %x, %x, %x, %x, %x) : 1
  %1 = tfrt_fallback_async.executeop key(1) cost(200) device("CPU") "tf.Pack"(%x, %x, %x, %x, %x, %x, %x, %x) : 1
  tfrt.return %0, %1 : !tensor, !tensor
}
// Left alone: both kernels run on one thread.
func.func @one_thread(%x: !tensor) -> (!tensor, !tensor) attributes {tfrt.cost_threshold = 1000} {
  %0 = tfrt_fallback_async.executeop key(0) cost(100) device("CPU") "tf.AddN"(%x, %x, %x, %x, %x, %x, %x, %x) : 1
  %1 = tfrt_fallback_async.executeop key(1) cost(200) device("CPU") "tf.Pack"(%x, %x, %x, %x, %x, %x, %x, %x) : 1
  tfrt.return %0, %1 : !tensor, !tensor
}
// A round trip on one device goes, and only the second kernel's input is transferred.
func.func @devices(%chain: !tfrt.chain, %h: !handle {tfrt.device = "/device:GPU:0"}) -> !handle {
  %first = corert.get_op_handler %chain "/device:GPU:0"
  %second = corert.get_op_handler %chain "/device:GPU:1"
  %0 = corert.executeop(%first) "tf.Neg"(%h) : 1
  %1 = tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor %0 {device = "/device:GPU:0"} : (!handle) -> (!tensor)
  %2 = tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle %1 {device = "/device:GPU:0"} : (!tensor) -> (!handle)
  %3 = corert.executeop(%second) "tf.Abs"(%2) : 1
  tfrt.return %3 : !handle
}
