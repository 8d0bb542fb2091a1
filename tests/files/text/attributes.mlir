// RUN: tfmill opt %s -allow-unregistered-dialect | tfmill opt - -allow-unregistered-dialect
!weights = tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25:3}>>
#sizes = [1, 2 : i32, 0.5, 0.1 : f32]
func.func @all(%arg0: !weights {x.role = "weights"}, %arg1: tensor<*x!tf_type.resource<tensor<?x3xf16>>>) {
  "x.numbers"() {a = #sizes, b = 255 : i8, c = 255 : ui8, d = 0x7FC00000 : f32, e = array<i32: 1, -2>} : () -> ()
  "x.names"() <{kept = @"a b"::@c}> {"odd key" = "tab\t\"\00", flag, shape = #tf_type.shape<?x2>} : () -> ()
  "x.dense"() {
    empty = dense<> : tensor<0x2xf32>, rows = dense<[[1, 2], [3, 4]]> : tensor<2x2xi16>,
    splat = dense<[true, true]> : tensor<2xi1>, huge = dense<1.5> : tensor<1000000x1000000xbf16>,
    hex = dense<"0x0000803F00000040"> : tensor<2xf32>, text = dense<["a", ""]> : tensor<2x!tf_type.string>,
    pair = dense<(1.0, -2.0)> : tensor<complex<f32>>, other = #x.thing<"a>" -> <b>> : i32
  } : () -> ()
  return
}

func.func @blocks(%flag: i1, %x: f32) -> f32 {
  cf.cond_br %flag, ^double, ^end(%x : f32)
^end(%result: f32):
  return %result : f32
^double:
  %sum = arith.addf %x, %x : f32
  cf.br ^end(%sum : f32)
}
