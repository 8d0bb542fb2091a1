// RUN: tfmill opt %s -tf-device-decompose-resource-ops-in-cluster -tf-resource-op-lifting
// The caller outside the cluster keeps a function that takes the handle.
!f32 = tensor<f32>
!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @main(%v: !variable, %x: !f32) {
  "tf_device.cluster"() ({
    func.call @add(%v, %x) : (!variable, !f32) -> ()
    tf_device.return
  }) : () -> ()
  call @add(%v, %x) : (!variable, !f32) -> ()
  return
}
func.func private @add(%v: !variable, %x: !f32) {
  "tf.AssignAddVariableOp"(%v, %x) : (!variable, !f32) -> ()
  return
}
