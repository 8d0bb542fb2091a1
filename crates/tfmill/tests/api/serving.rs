//! Quantizing a GraphDef and StableHLO.

use super::quantized::{Model, noise};
use tfmill::{ConvertOptions, Format, IoType, Quantization, Samples, Summary, VerifyOptions};
use tfmill_tensor::Tensor;

const FORMATS: [Format; 2] = [Format::GraphDef, Format::StableHlo];
const WIDTH: usize = 128;

/// Two dense layers, with samples.
fn model() -> Model {
    let weights = |seed| -> String {
        let numbers = noise(WIDTH * WIDTH, seed).into_iter().map(|it| (it - 0.5) / 4.0);
        numbers.flat_map(f32::to_le_bytes).map(|byte| format!("{byte:02X}")).collect()
    };
    let model = Model::of_text(&format!(
        r#"!X = tensor<1x128xf32>
        !W = tensor<128x128xf32>
        func.func @main(%x: !X) -> !X attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          %a = "tf.Const"() {{value = dense<"0x{}"> : !W}} : () -> !W
          %b = "tf.Const"() {{value = dense<"0x{}"> : !W}} : () -> !W
          %0 = "tf.MatMul"(%x, %a) : (!X, !W) -> !X loc("first")
          %1 = "tf.Relu"(%0) : (!X) -> !X loc("relu")
          %2 = "tf.MatMul"(%1, %b) : (!X, !W) -> !X loc("second")
          return %2 : !X
        }}"#,
        weights(0),
        weights(50_000)
    ));
    model.save("x.npz", Tensor::from_vec(&[16, WIDTH], noise(16 * WIDTH, 7)));
    model
}

fn convert(
    model: &Model,
    format: Format,
    set: impl FnOnce(&mut ConvertOptions),
) -> Result<Summary, tfmill::Error> {
    let mut options = ConvertOptions::default();
    options.format = format;
    options.quantize = Some(Quantization::Int8);
    options.calibration = vec![Samples::new(model.path("x.npz"))];
    set(&mut options);
    tfmill::convert(model.path("model"), model.path("small"), &options)
}

fn integer_products(model: &Model) -> usize {
    let text = std::fs::read_to_string(model.path("small")).unwrap();
    text.lines().filter(|it| it.contains("stablehlo.dot") && it.ends_with("xi32>")).count()
}

#[test]
fn weights_are_bytes_and_results_are_close() {
    let model = model();
    for format in FORMATS {
        let float = convert(&model, format, |it| (it.quantize, it.calibration) = (None, vec![]));
        let float = float.unwrap().bytes;
        for mode in [Quantization::Int8, Quantization::Dynamic] {
            let summary = convert(&model, format, |it| it.quantize = Some(mode)).unwrap();
            assert!(summary.bytes < float / 3, "{} of {float} bytes", summary.bytes);
            let mut options = VerifyOptions::default();
            options.input = Some(model.path("x.npz"));
            let verdict = tfmill::verify(model.path("model"), model.path("small"), &options);
            let verdict = verdict.unwrap();
            assert!(verdict.quantized && verdict.passed && verdict.outputs[0].error < 0.03);
        }
    }
}

#[test]
fn a_layer_can_stay_in_float() {
    let model = model();
    convert(&model, Format::StableHlo, |_| ()).unwrap();
    assert_eq!(integer_products(&model), 2);
    convert(&model, Format::StableHlo, |it| it.keep_float = vec!["second".into()]).unwrap();
    assert_eq!(integer_products(&model), 1);
}

#[test]
fn layers_are_raised_until_the_error_is_small_enough() {
    let model = model();
    let summary = convert(&model, Format::StableHlo, |it| it.max_error = Some(1e-4)).unwrap();
    assert_eq!((summary.raised.len(), integer_products(&model)), (2, 0));
}

#[test]
fn what_only_litert_has_is_refused_by_name() {
    let model = model();
    let refusal = |format, set: fn(&mut ConvertOptions)| {
        convert(&model, format, set).unwrap_err().to_string()
    };
    for format in FORMATS {
        assert!(refusal(format, |it| it.quantize = Some(Quantization::Int4)).contains("int4"));
        assert!(refusal(format, |it| it.io_type = Some(IoType::Int8)).contains("--io-type"));
        assert!(refusal(format, |it| it.integer_only = true).contains("--integer-only"));
        assert!(refusal(format, |it| it.max_size = Some(9000)).contains("--max-size"));
        assert!(refusal(format, |it| it.sparse = true).contains("--sparse"));
    }
}
