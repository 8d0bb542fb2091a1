// RUN: tfmill opt %s -tfl-runtime-verify -split-input-file

func.func @element_type(%x: tensor<2xi32>) -> tensor<2xi32> {
  %y = "tfl.sin"(%x) : (tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

// -----

func.func @rank(%x: tensor<1x2x1x2x1xf32>, %z: tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xf32> {
  %y = "tfl.pow"(%x, %z) : (tensor<1x2x1x2x1xf32>, tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xf32>
  return %y : tensor<2x2x2x2x2xf32>
}
