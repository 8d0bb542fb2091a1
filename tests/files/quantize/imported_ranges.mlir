// RUN: tfmill opt %s -quant-import-stats '-quant-test-stats=entries { name_regex: "^head/" params { min_max { min: -8 max: 8 } } } entries { name: "head/gate:0" params { min_max { max: 1 } } }'

// A name goes before a pattern. Integers and other nodes get no range.
func.func @main(%x: tensor<2xf32>) -> tensor<2xi32> {
  %0 = "tfl.abs"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("body/size")
  %1 = "tfl.logistic"(%0) : (tensor<2xf32>) -> tensor<2xf32> loc("head/gate")
  %2 = "tfl.exp"(%1) : (tensor<2xf32>) -> tensor<2xf32> loc("head/odds")
  %3 = "tfl.cast"(%2) : (tensor<2xf32>) -> tensor<2xi32> loc("head/whole")
  return %3 : tensor<2xi32>
}
