// RUN: tfmill opt %s -verify-no-outside-compilation-markers
// One error for the mark and one for the cluster; a launch outside of a cluster is fine.
func.func @main() {
  "tf.NoOp"() {_xla_outside_compilation = "0"} : () -> ()
  "tf_device.cluster"() ({
    "tf_device.launch"() ({ tf_device.return }) {device = "CPU:0"} : () -> ()
    tf_device.return
  }) : () -> ()
  "tf_device.launch"() ({ tf_device.return }) {device = "CPU:0"} : () -> ()
  return
}
