// RUN: tfmill opt %s -tfl-avoid-overwrites

!m = tensor<2x3xi32>
!v = tensor<6xi32>

// The sum lies in the place of the negation, and the product would follow it there.
func.func @needed_later(%x: !m, %k: !v) -> (!v, !m) {
  %shape = arith.constant dense<6> : tensor<1xi32>
  %0 = "tfl.neg"(%x) : (!m) -> !m
  %1 = tfl.add %0, %x {fused_activation_function = "NONE"} : !m
  %2 = "tfl.reshape"(%1, %shape) : (!m, tensor<1xi32>) -> !v
  %3 = tfl.mul %2, %k {fused_activation_function = "NONE"} : !v
  %4 = "tfl.neg"(%1) : (!m) -> !m
  return %3, %4 : !v, !m
}

// The runtime does count the readers of a buffer's first tensor.
func.func @first_in_its_buffer(%x: !m, %k: !v) -> (!v, !m) {
  %shape = arith.constant dense<6> : tensor<1xi32>
  %0 = "tfl.neg"(%x) : (!m) -> !m
  %1 = "tfl.reshape"(%0, %shape) : (!m, tensor<1xi32>) -> !v
  %2 = tfl.mul %1, %k {fused_activation_function = "NONE"} : !v
  %3 = "tfl.neg"(%0) : (!m) -> !m
  return %2, %3 : !v, !m
}
