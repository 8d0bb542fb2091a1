// RUN: tfmill opt %s -tf-order-by-dialect -tf-group-by-dialect -tf-strip-tf-attributes
// Two interleaved chains become two functions.
!f32 = tensor<f32>

func.func @main(%x: !f32 {tf._user_specified_name = "x"}) -> (!f32, !f32) {
  %0 = "tf.Neg"(%x) : (!f32) -> !f32
  %1 = arith.addf %x, %x : !f32
  %2 = "tf.Exp"(%0) : (!f32) -> !f32
  %3 = arith.subf %1, %x : !f32
  return %2, %3 : !f32, !f32
}
