//! Plans, the check that `convert` makes of its result, and what `verify` says of a quantized file.

use super::quantized::{Model, noise};
use tfmill::{ConvertOptions, IoType, Quantization, Samples, Summary, VerifyOptions};
use tfmill_tensor::Tensor;

const WIDTH: usize = 64;

/// A function of `%x`, whose `body` may use the constants and must define `%y`.
fn model(constants: &[(&str, Tensor)], body: &str, samples: Vec<f32>) -> Model {
    let constant = |(name, numbers): &(&str, Tensor)| {
        let hex: String = numbers.bytes().iter().map(|byte| format!("{byte:02X}")).collect();
        let sizes: String = numbers.shape().iter().map(|size| format!("{size}x")).collect();
        format!(
            r#"%{name} = "tf.Const"() {{value = dense<"0x{hex}"> : tensor<{sizes}f32>}} : () -> tensor<{sizes}f32>"#
        )
    };
    let text = format!(
        r#"!X = tensor<?x64xf32>
        !W = tensor<64x64xf32>
        !V = tensor<64xf32>
        func.func @main(%x: !X) -> !X attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          {}
          {body}
          return %y : !X
        }}"#,
        constants.iter().map(constant).collect::<Vec<_>>().join("\n")
    );
    let model = Model::of_text(&text);
    model.save("x.npz", Tensor::from_vec(&[samples.len() / WIDTH, WIDTH], samples));
    model
}

fn centred(count: usize, seed: usize) -> Vec<f32> {
    noise(count, seed).into_iter().map(|it| 2.0 * it - 1.0).collect()
}

fn matrix(seed: usize) -> Tensor {
    Tensor::from_vec(
        &[WIDTH, WIDTH],
        centred(WIDTH * WIDTH, seed).iter().map(|it| it / 4.0).collect(),
    )
}

fn columns(of: fn(usize) -> f32) -> Tensor {
    Tensor::vector((0..WIDTH).map(of).collect())
}

/// Half of its output is pixels, and the other half scores.
fn detector() -> Model {
    let body = r#"%0 = "tf.MatMul"(%x, %w) : (!X, !W) -> !X loc("dense")
        %1 = "tf.Sigmoid"(%0) : (!X) -> !X loc("sigmoid")
        %y = "tf.Mul"(%1, %units) : (!X, !V) -> !X loc("scale")"#;
    let units = columns(|at| if at < 32 { 640.0 } else { 1.0 });
    model(&[("w", matrix(0)), ("units", units)], body, centred(16 * WIDTH, 7))
}

/// Three layers, of which the second has one weight in each block that dwarfs the others and meets
/// only zeros.
fn with_one_frail_layer() -> Model {
    let is_dead = |at: usize| at.is_multiple_of(32);
    let [mut first, mut second] = [0, 5000].map(|seed| matrix(seed).to_vec::<f32>());
    for at in 0..WIDTH * WIDTH {
        first[at] = if is_dead(at % WIDTH) { 0.0 } else { first[at] };
        second[at] = if is_dead(at / WIDTH) { 60.0 } else { second[at] };
    }
    let [first, second] = [first, second].map(|it| Tensor::from_vec(&[WIDTH, WIDTH], it));
    let body = r#"%0 = "tf.MatMul"(%x, %a) : (!X, !W) -> !X loc("first")
        %1 = "tf.Tanh"(%0) : (!X) -> !X loc("tanh")
        %2 = "tf.MatMul"(%1, %b) : (!X, !W) -> !X loc("second")
        %3 = "tf.Tanh"(%2) : (!X) -> !X loc("tanh_1")
        %y = "tf.MatMul"(%3, %c) : (!X, !W) -> !X loc("third")"#;
    model(&[("a", first), ("b", second), ("c", matrix(9000))], body, centred(16 * WIDTH, 7))
}

fn checked(model: &Model, set: impl FnOnce(&mut ConvertOptions)) -> Result<Summary, tfmill::Error> {
    let mut options = ConvertOptions::default();
    options.quantize = Some(Quantization::Int8);
    options.calibration = vec![Samples::new(model.path("x.npz"))];
    set(&mut options);
    tfmill::convert(model.path("model"), model.path("model.tflite"), &options)
}

fn raised(summary: &Summary) -> Vec<(&str, &str)> {
    summary.raised.iter().map(|it| (it.node.as_str(), it.precision.as_str())).collect()
}

#[test]
fn scores_beside_pixels_get_a_finer_grid() {
    let model = detector();
    let summary = checked(&model, |_| {}).unwrap();
    assert_eq!(raised(&summary), [("scale", "16 bits")]);
    assert!(summary.errors[0].error < 0.1 && summary.checked_samples == 16, "{summary:?}");
    assert_eq!(
        model.verify().outputs[0].error.to_string()[..5],
        summary.errors[0].error.to_string()[..5]
    );
}

#[test]
fn what_the_flags_forbid_is_refused_with_a_way_out() {
    let model = detector();
    let refusal = checked(&model, |it| it.io_type = Some(IoType::Int8)).unwrap_err().to_string();
    for words in ["'y'", "positions 32 to 63", "--output-type float32"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(!model.path("model.tflite").exists());
    checked(&model, |it| {
        (it.io_type, it.output_type) = (Some(IoType::Int8), Some(IoType::Float32))
    })
    .unwrap();
    let refusal = checked(&model, |it| it.integer_only = true).unwrap_err().to_string();
    assert!(refusal.contains("--quantize int16x8"), "{refusal}");
}

#[test]
fn verify_fails_a_file_that_was_written_regardless_and_says_what_mends_it() {
    let model = detector();
    let summary = checked(&model, |it| {
        (it.io_type, it.max_error) = (Some(IoType::Int8), Some(f64::INFINITY))
    });
    assert!(summary.unwrap().errors[0].error > 1.0);
    let found = model.verify();
    assert!(!found.passed && found.outputs[0].rms < 0.02, "{found:?}");
    assert!(found.remedy.ends_with(&["--output-type".into(), "float32".into()]), "{found:?}");
    let seeded =
        tfmill::verify(model.path("model"), model.path("model.tflite"), &VerifyOptions::default())
            .unwrap();
    assert!(seeded.passed && seeded.seeded && !seeded.judged);
}

#[test]
fn the_check_raises_only_the_layer_at_fault() {
    let model = with_one_frail_layer();
    for mode in
        [Quantization::Dynamic, Quantization::Int4, Quantization::Int8, Quantization::Int16x8]
    {
        let summary = checked(&model, |it| it.quantize = Some(mode)).unwrap();
        assert_eq!(raised(&summary), [("second", "float")], "{mode:?}");
        assert!(summary.notes.iter().any(|it| it.contains("[64, 64] at second")), "{summary:?}");
        assert!(model.verify().passed, "{mode:?}");
    }
}

#[test]
fn without_samples_verify_names_the_layer_to_keep_in_float() {
    let model = with_one_frail_layer();
    let verify = || {
        tfmill::verify(model.path("model"), model.path("model.tflite"), &VerifyOptions::default())
            .unwrap()
    };
    assert!(model.convert(Quantization::Dynamic, |_| {}).unwrap().errors.is_empty());
    assert_eq!(verify().remedy, ["--quantize", "dynamic", "--keep-float", "^(second)$"]);
    model.convert(Quantization::Dynamic, |it| it.keep_float = vec!["^(second)$".into()]).unwrap();
    assert!(verify().passed);
}

#[test]
fn a_mask_is_spared_or_else_tamed() {
    let body = r#"%0 = "tf.AddV2"(%x, %mask) : (!X, !V) -> !X loc("mask")
        %y = "tf.Softmax"(%0) : (!X) -> !X loc("softmax")"#;
    let model = model(
        &[("mask", columns(|at| if at < 8 { 0.0 } else { -1e9 }))],
        body,
        centred(16 * WIDTH, 7),
    );
    assert_eq!(
        raised(&checked(&model, |_| {}).unwrap()),
        [("mask", "float"), ("softmax", "float")]
    );
    let summary = checked(&model, |it| it.integer_only = true).unwrap();
    assert!(summary.raised.is_empty() && summary.errors[0].error < 0.05, "{summary:?}");
    assert!(model.verify().passed);
}

#[test]
fn raw_inputs_stay_exact_until_they_are_normalized() {
    let body = r#"%0 = "tf.Sub"(%x, %mean) : (!X, !V) -> !X loc("centre")
        %y = "tf.MatMul"(%0, %w) : (!X, !W) -> !X loc("dense")"#;
    let mean = columns(|at| if at.is_multiple_of(2) { 50_000.0 } else { 0.0 });
    let raw = centred(16 * WIDTH, 7).into_iter().zip(mean.to_vec::<f32>().into_iter().cycle());
    let model =
        model(&[("mean", mean), ("w", matrix(0))], body, raw.map(|(x, mean)| x + mean).collect());
    let summary = checked(&model, |_| {}).unwrap();
    assert_eq!(raised(&summary), [("centre", "float")]);
    assert!(summary.errors[0].error < 0.02, "{summary:?}");
}

#[test]
fn scales_follow_any_magnitude() {
    for size in [1e-20, 1e-7, 1e7, 1e20] {
        let body = r#"%y = "tf.MatMul"(%x, %w) : (!X, !W) -> !X"#;
        let samples = centred(16 * WIDTH, 7).into_iter().map(|it| it * size).collect();
        let summary =
            checked(&model(&[("w", matrix(0))], body, samples), |it| it.integer_only = true)
                .unwrap();
        assert!(summary.errors[0].error < 0.02, "{size}: {summary:?}");
    }
}

#[test]
fn samples_that_are_all_alike_get_a_warning() {
    let model = detector();
    assert!(checked(&model, |_| {}).unwrap().warnings.is_empty());
    for samples in [centred(WIDTH, 7).repeat(4), vec![0.0; WIDTH]] {
        model.save("x.npz", Tensor::from_vec(&[samples.len() / WIDTH, WIDTH], samples));
        assert!(checked(&model, |_| {}).unwrap().warnings[0].message.contains("all alike"));
    }
}

#[test]
fn a_model_is_checked_as_far_as_its_custom_op() {
    let body = r#"%0 = "tf.MatMul"(%x, %w) : (!X, !W) -> !X
        %y = "tf.Mine"(%0) : (!X) -> !X"#;
    let model = model(&[("w", matrix(0))], body, centred(16 * WIDTH, 7));
    let summary = checked(&model, |it| it.allow_custom_ops = true).unwrap();
    assert_eq!(summary.errors[0].name, "input 0 of Mine");
    assert!((0.003..0.03).contains(&summary.errors[0].error), "{summary:?}");
    assert!(summary.notes.iter().any(|it| it.starts_with("not checked") && it.ends_with(": y")));
}

#[test]
fn a_limit_on_the_error_needs_samples() {
    let refusal = detector().convert(Quantization::Dynamic, |it| it.max_error = Some(0.1));
    assert!(refusal.unwrap_err().to_string().contains("--calibration"));
}

#[test]
fn a_compressed_file_is_quantized_afresh() {
    let model = detector();
    for first in [Quantization::Fp16, Quantization::Dynamic, Quantization::Int4] {
        model.convert(first, |_| {}).unwrap();
        let mut options = ConvertOptions::default();
        options.quantize = Some(Quantization::Int16x8);
        (options.calibration, options.integer_only) =
            (vec![Samples::new(model.path("x.npz"))], true);
        let summary =
            tfmill::convert(model.path("model.tflite"), model.path("again.tflite"), &options)
                .unwrap();
        assert!(summary.bytes < 8000 && summary.errors[0].error < 0.1, "{first:?}: {summary:?}");
    }
}

#[test]
fn a_branch_that_gives_a_constant_can_be_read_again() {
    let body = r#"%axes = "tf.Const"() {value = dense<[0, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
        %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
        %sum = "tf.Sum"(%x, %axes) : (!X, tensor<2xi32>) -> tensor<f32>
        %is = "tf.Greater"(%sum, %zero) : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %term = "tf.IfRegion"(%is) ({
          %0 = "tf.Mul"(%sum, %v) : (tensor<f32>, !V) -> !V
          "tf.Yield"(%0) : (!V) -> ()
        }, {
          "tf.Yield"(%v) : (!V) -> ()
        }) {is_stateless = true} : (tensor<i1>) -> !V
        %y = "tf.AddV2"(%x, %term) : (!X, !V) -> !X"#;
    let model = model(&[("v", Tensor::vector(centred(WIDTH, 3)))], body, centred(16 * WIDTH, 7));
    checked(&model, |it| it.integer_only = true).unwrap();
    assert!(model.converted_text().contains("tf.If"));
}

#[test]
fn verify_fails_a_file_that_breaks_a_limit_whatever_its_error() {
    let model = Model::of_text(
        r#"!Q = tensor<4x!quant.uniform<i8:f32, 2.0>>
        func.func @main(%x: tensor<4xf32>) -> tensor<4xi1> attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
          %0 = "tfl.quantize"(%x) {qtype = !Q} : (tensor<4xf32>) -> !Q
          %y = "tfl.greater"(%0, %0) : (!Q, !Q) -> tensor<4xi1> loc("compare")
          return %y : tensor<4xi1>
        }"#,
    );
    let found = tfmill::verify(model.path("model"), model.path("model"), &VerifyOptions::default())
        .unwrap();
    assert!(!found.passed && found.faults[0].node.as_deref() == Some("compare"), "{found:?}");
}
