// RUN: tfmill opt %s -tfl-lower-constant-tables -tfl-legalize-hashtables-tf -canonicalize

func.func @fill() {
  %words = "tf.Const"() {value = dense<["b", "a"]> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
  %weights = "tf.Const"() {value = dense<[2.0, 1.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %ids = "tf.Const"() {value = dense<[70, -5]> : tensor<2xi64>} : () -> tensor<2xi64>
  %by_word = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = f32, shared_name = "by_word"} : () -> tensor<!tf_type.resource>
  %by_id = "tf.HashTableV2"() {key_dtype = i64, value_dtype = f32, shared_name = "by_id"} : () -> tensor<!tf_type.resource>
  "tf.LookupTableImportV2"(%by_word, %words, %weights) : (tensor<!tf_type.resource>, tensor<2x!tf_type.string>, tensor<2xf32>) -> ()
  "tf.LookupTableImportV2"(%by_id, %ids, %weights) : (tensor<!tf_type.resource>, tensor<2xi64>, tensor<2xf32>) -> ()
  return
}

func.func @find(%words: tensor<?x!tf_type.string>, %ids: tensor<?xi64>, %other: tensor<f32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %by_word = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = f32, shared_name = "by_word"} : () -> tensor<!tf_type.resource>
  %by_id = "tf.HashTableV2"() {key_dtype = i64, value_dtype = f32, shared_name = "by_id"} : () -> tensor<!tf_type.resource>
  %a = "tf.LookupTableFindV2"(%by_word, %words, %zero) : (tensor<!tf_type.resource>, tensor<?x!tf_type.string>, tensor<f32>) -> tensor<?xf32>
  %b = "tf.LookupTableFindV2"(%by_id, %ids, %other) : (tensor<!tf_type.resource>, tensor<?xi64>, tensor<f32>) -> tensor<?xf32>
  return %a, %b : tensor<?xf32>, tensor<?xf32>
}
