// RUN: tfmill opt %s -split-input-file -verify-diagnostics
func.func @announced(%x: tensor<f32>) -> tensor<i32> {
  // expected-error@+1 {{but the function declares}}
  return %x : tensor<f32>
}

// -----

func.func @valid() {
  return // expected-error {{never comes}}
}

// -----

func.func @unannounced() {
  call @absent() : () -> ()
  return
}
