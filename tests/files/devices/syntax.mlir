// RUN: tfmill opt %s | tfmill opt -
// The custom forms of tf_device print and parse.
!f32 = tensor<f32>
!int = tensor<i32>

func.func @main(%a: !f32, %b: !f32, %n: !int) -> !f32 {
  %0:2 = tf_device.replicate(%n as %packed: !int, [%a, %b] as %own: !f32) {n = 2 : i32} {
    tf_device.return %own : !f32
  }
  tf_device.send %0#0 "key" "/job:other" : !f32
  %1 = tf_device.receive "reply" "/job:other" : !f32
  %2 = tf_device.remote_run "/job:other" @main(%1, %0#1, %n) : (!f32, !f32, !int) -> !f32
  return %2 : !f32
}
