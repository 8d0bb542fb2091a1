// RUN: tfmill opt %s -tf-device-decompose-resource-ops -tf-promote-resources-to-args=functions=Adadelta,AdaMax,AdamWithAmsgrad,FtrlV2,Ftrl,ProximalGradientDescent -canonicalize
// One step from constants. The results are those of TensorFlow's kernels.
!f32 = tensor<f32>
!variable = tensor<!tf_type.resource<tensor<f32>>>

func.func @Adadelta() -> (!f32, !f32, !f32) {
  %c0 = arith.constant dense<0.5> : !f32
  %c1 = arith.constant dense<0.9> : !f32
  %c2 = arith.constant dense<0.01> : !f32
  %c3 = arith.constant dense<2.0> : !f32
  %i0 = arith.constant dense<1.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  %i1 = arith.constant dense<0.5> : !f32
  %s1 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s1, %i1) : (!variable, !f32) -> ()
  %i2 = arith.constant dense<0.25> : !f32
  %s2 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s2, %i2) : (!variable, !f32) -> ()
  "tf.ResourceApplyAdadelta"(%s0, %s1, %s2, %c0, %c1, %c2, %c3)
    : (!variable, !variable, !variable, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  %r1 = "tf.ReadVariableOp"(%s1) : (!variable) -> !f32
  %r2 = "tf.ReadVariableOp"(%s2) : (!variable) -> !f32
  return %r0, %r1, %r2 : !f32, !f32, !f32
}
func.func @AdaMax() -> (!f32, !f32, !f32) {
  %c0 = arith.constant dense<0.81> : !f32
  %c1 = arith.constant dense<0.5> : !f32
  %c2 = arith.constant dense<0.9> : !f32
  %c3 = arith.constant dense<0.99> : !f32
  %c4 = arith.constant dense<0.01> : !f32
  %c5 = arith.constant dense<2.0> : !f32
  %i0 = arith.constant dense<1.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  %i1 = arith.constant dense<0.5> : !f32
  %s1 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s1, %i1) : (!variable, !f32) -> ()
  %i2 = arith.constant dense<0.25> : !f32
  %s2 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s2, %i2) : (!variable, !f32) -> ()
  "tf.ResourceApplyAdaMax"(%s0, %s1, %s2, %c0, %c1, %c2, %c3, %c4, %c5)
    : (!variable, !variable, !variable, !f32, !f32, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  %r1 = "tf.ReadVariableOp"(%s1) : (!variable) -> !f32
  %r2 = "tf.ReadVariableOp"(%s2) : (!variable) -> !f32
  return %r0, %r1, %r2 : !f32, !f32, !f32
}
func.func @AdamWithAmsgrad() -> (!f32, !f32, !f32, !f32) {
  %c0 = arith.constant dense<0.81> : !f32
  %c1 = arith.constant dense<0.98> : !f32
  %c2 = arith.constant dense<0.5> : !f32
  %c3 = arith.constant dense<0.9> : !f32
  %c4 = arith.constant dense<0.99> : !f32
  %c5 = arith.constant dense<0.01> : !f32
  %c6 = arith.constant dense<2.0> : !f32
  %i0 = arith.constant dense<1.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  %i1 = arith.constant dense<0.5> : !f32
  %s1 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s1, %i1) : (!variable, !f32) -> ()
  %i2 = arith.constant dense<0.25> : !f32
  %s2 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s2, %i2) : (!variable, !f32) -> ()
  %i3 = arith.constant dense<3.0> : !f32
  %s3 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s3, %i3) : (!variable, !f32) -> ()
  "tf.ResourceApplyAdamWithAmsgrad"(%s0, %s1, %s2, %s3, %c0, %c1, %c2, %c3, %c4, %c5, %c6)
    : (!variable, !variable, !variable, !variable, !f32, !f32, !f32, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  %r1 = "tf.ReadVariableOp"(%s1) : (!variable) -> !f32
  %r2 = "tf.ReadVariableOp"(%s2) : (!variable) -> !f32
  %r3 = "tf.ReadVariableOp"(%s3) : (!variable) -> !f32
  return %r0, %r1, %r2, %r3 : !f32, !f32, !f32, !f32
}
func.func @FtrlV2() -> (!f32, !f32, !f32) {
  %c0 = arith.constant dense<2.0> : !f32
  %c1 = arith.constant dense<0.5> : !f32
  %c2 = arith.constant dense<0.1> : !f32
  %c3 = arith.constant dense<0.2> : !f32
  %c4 = arith.constant dense<0.3> : !f32
  %c5 = arith.constant dense<-0.5> : !f32
  %i0 = arith.constant dense<1.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  %i1 = arith.constant dense<0.5> : !f32
  %s1 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s1, %i1) : (!variable, !f32) -> ()
  %i2 = arith.constant dense<0.25> : !f32
  %s2 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s2, %i2) : (!variable, !f32) -> ()
  "tf.ResourceApplyFtrlV2"(%s0, %s1, %s2, %c0, %c1, %c2, %c3, %c4, %c5) {multiply_linear_by_lr = true}
    : (!variable, !variable, !variable, !f32, !f32, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  %r1 = "tf.ReadVariableOp"(%s1) : (!variable) -> !f32
  %r2 = "tf.ReadVariableOp"(%s2) : (!variable) -> !f32
  return %r0, %r1, %r2 : !f32, !f32, !f32
}
func.func @Ftrl() -> (!f32, !f32, !f32) {
  %c0 = arith.constant dense<2.0> : !f32
  %c1 = arith.constant dense<0.5> : !f32
  %c2 = arith.constant dense<0.1> : !f32
  %c3 = arith.constant dense<0.2> : !f32
  %c4 = arith.constant dense<-0.5> : !f32
  %i0 = arith.constant dense<1.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  %i1 = arith.constant dense<0.5> : !f32
  %s1 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s1, %i1) : (!variable, !f32) -> ()
  %i2 = arith.constant dense<0.25> : !f32
  %s2 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s2, %i2) : (!variable, !f32) -> ()
  "tf.ResourceApplyFtrl"(%s0, %s1, %s2, %c0, %c1, %c2, %c3, %c4)
    : (!variable, !variable, !variable, !f32, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  %r1 = "tf.ReadVariableOp"(%s1) : (!variable) -> !f32
  %r2 = "tf.ReadVariableOp"(%s2) : (!variable) -> !f32
  return %r0, %r1, %r2 : !f32, !f32, !f32
}
func.func @ProximalGradientDescent() -> (!f32) {
  %c0 = arith.constant dense<0.5> : !f32
  %c1 = arith.constant dense<0.1> : !f32
  %c2 = arith.constant dense<0.2> : !f32
  %c3 = arith.constant dense<2.0> : !f32
  %i0 = arith.constant dense<2.0> : !f32
  %s0 = "tf.MlirLocalVarOp"() : () -> !variable
  "tf.AssignVariableOp"(%s0, %i0) : (!variable, !f32) -> ()
  "tf.ResourceApplyProximalGradientDescent"(%s0, %c0, %c1, %c2, %c3)
    : (!variable, !f32, !f32, !f32, !f32) -> ()
  %r0 = "tf.ReadVariableOp"(%s0) : (!variable) -> !f32
  return %r0 : !f32
}
