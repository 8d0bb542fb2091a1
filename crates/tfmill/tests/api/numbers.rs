//! What converted files compute at the edges, and what they ask of a runtime.

use super::quantized::Model;
use tfmill::{ConvertOptions, Error, Target};
use tfmill_tensor::Tensor;

fn model(input: &str, output: &str, body: &str) -> Model {
    Model::of_text(&format!(
        r#"!x = tensor<{input}>
        !y = tensor<{output}>
        func.func @main(%x: !x) -> !y attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          {body}
          return %y : !y
        }}"#
    ))
}

fn convert(model: &Model, set: fn(&mut ConvertOptions)) -> Result<(), Error> {
    let mut options = ConvertOptions::default();
    set(&mut options);
    tfmill::convert(model.path("model"), model.path("model.tflite"), &options).map(drop)
}

fn run(model: &Model, x: Tensor) -> Result<Tensor, Error> {
    model.save("x.npz", x);
    let output = model.path("y.npz");
    tfmill::run(model.path("model.tflite"), model.path("x.npz"), &output, None)?;
    Ok(tfmill_npz::read(&output).unwrap().remove(0).1)
}

#[test]
fn a_write_past_the_end_of_a_list_fails() {
    let body = r#"%shape = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
        %two = "tf.Const"() {value = dense<2> : !x} : () -> !x
        %item = "tf.Const"() {value = dense<5.0> : tensor<1xf32>} : () -> tensor<1xf32>
        %0 = "tf.TensorListReserve"(%shape, %two) : (tensor<1xi32>, !x) -> tensor<!tf_type.variant<tensor<1xf32>>>
        %1 = "tf.TensorListSetItem"(%0, %x, %item) : (tensor<!tf_type.variant<tensor<1xf32>>>, !x, tensor<1xf32>) -> tensor<!tf_type.variant<tensor<1xf32>>>
        %y = "tf.TensorListStack"(%1, %shape) : (tensor<!tf_type.variant<tensor<1xf32>>>, tensor<1xi32>) -> !y"#;
    let model = model("i32", "2x1xf32", body);
    convert(&model, |_| {}).unwrap();
    assert_eq!(run(&model, Tensor::scalar(1i32)).unwrap().to_vec::<f32>(), [0.0, 5.0]);
    assert!([2i32, -1].into_iter().all(|index| run(&model, Tensor::scalar(index)).is_err()));
}

#[test]
fn float64_is_narrowed_only_when_asked() {
    let model = model("1xf64", "1xf64", r#"%y = "tf.Tanh"(%x) : (!x) -> !y"#);
    assert!(convert(&model, |_| {}).unwrap_err().to_string().contains("--narrow-float64"));
    convert(&model, |it| it.narrow_float64 = true).unwrap();
    let y = run(&model, Tensor::vector(vec![0.5f64])).unwrap().to_vec::<f64>();
    assert!((y[0] - 0.5f64.tanh()).abs() < 1e-6, "{y:?}");
}

#[test]
fn only_flags_that_could_help_are_advised() {
    let body = r#"%y = "tf.StringToHashBucketFast"(%x) {num_buckets = 9} : (!x) -> !y"#;
    let model = model("?x!tf_type.string", "?xi64", body);
    let refusal = convert(&model, |_| {}).unwrap_err().to_string();
    assert!(refusal.contains("--select-tf-ops") && !refusal.contains("--input-shape"), "{refusal}");
    let refusal = convert(&model, |it| it.target = Some(Target::Micro)).unwrap_err().to_string();
    assert!(refusal.contains("StringToHashBucketFast") && !refusal.contains("--"), "{refusal}");
}

#[test]
fn a_form_that_old_kernels_abort_on_is_noted_or_avoided() {
    let body = r#"%k = "tf.Const"() {value = dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>} : () -> tensor<2x1x2xf32>
        %y = "tf.Mul"(%x, %k) : (!x, tensor<2x1x2xf32>) -> !y"#;
    let model = model("2x2x2x2x2xf32", "2x2x2x2x2xf32", body);
    let asks_for = |version: &[u8]| {
        let file = std::fs::read(model.path("model.tflite")).unwrap();
        file.windows(version.len()).any(|bytes| bytes == version)
    };
    let x = || Tensor::from_vec(&[2; 5], vec![1f32; 32]);
    convert(&model, |_| {}).unwrap();
    assert!(asks_for(b"2.18.0\0"));
    let expected = run(&model, x()).unwrap().to_vec::<f32>();
    convert(&model, |it| it.max_runtime_version = "2.14".parse().ok()).unwrap();
    assert!(!asks_for(b"2.18.0\0"));
    assert_eq!(run(&model, x()).unwrap().to_vec::<f32>(), expected);
}
