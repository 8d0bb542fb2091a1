// RUN: tfmill opt %s -tf-decompose-optionals -canonicalize
// Whether there is a value depends on the branch.
!f32 = tensor<f32>
!bool = tensor<i1>

!optional = tensor<!tf_type.variant<tensor<f32>>>

func.func @main(%p: !bool, %x: !f32) -> (!bool, !f32) {
  %maybe = "tf.IfRegion"(%p) ({
    %some = "tf.OptionalFromValue"(%x) : (!f32) -> !optional
    "tf.Yield"(%some) : (!optional) -> ()
  }, {
    %none = "tf.OptionalNone"() : () -> !optional
    "tf.Yield"(%none) : (!optional) -> ()
  }) {is_stateless = true} : (!bool) -> !optional
  %has = "tf.OptionalHasValue"(%maybe) : (!optional) -> !bool
  %value = "tf.OptionalGetValue"(%maybe) : (!optional) -> !f32
  return %has, %value : !bool, !f32
}
