//! Quantizing, running and verifying, through the library.

use std::path::PathBuf;
use tfmill::{
    ConvertOptions, Error, IoType, PerTensor, Quantization, Samples, Summary, Verification,
    VerifyOptions,
};
use tfmill_tensor::{DType, Tensor};

/// A folder with a model and its samples.
pub struct Model(tempfile::TempDir);

pub fn noise(count: usize, seed: usize) -> Vec<f32> {
    (0..count)
        .map(|at| ((at + seed) as f32 * 12.9898).sin().mul_add(437.585, 1000.0).fract())
        .collect()
}

impl Model {
    pub fn of_text(text: &str) -> Model {
        let model = Model(tempfile::tempdir().unwrap());
        std::fs::write(model.path("model"), text).unwrap();
        model
    }

    /// A dense layer whose inputs are all positive, and then `last`.
    fn new(last: &str) -> Model {
        let bytes = noise(64 * 32, 0).into_iter().flat_map(|it| (it - 0.5).to_le_bytes());
        let hex: String = bytes.map(|byte| format!("{byte:02X}")).collect();
        let text = format!(
            r#"func.func @main(%x: tensor<?x64xf32>) -> tensor<?x32xf32>
                attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
              %w = "tf.Const"() {{value = dense<"0x{hex}"> : tensor<64x32xf32>}} : () -> tensor<64x32xf32>
              %0 = "tf.MatMul"(%x, %w) : (tensor<?x64xf32>, tensor<64x32xf32>) -> tensor<?x32xf32> loc("dense")
              %1 = "tf.{last}"(%0) : (tensor<?x32xf32>) -> tensor<?x32xf32> loc("last")
              return %1 : tensor<?x32xf32>
            }}"#
        );
        let model = Model::of_text(&text);
        model.save("x.npz", Tensor::from_vec(&[50, 64], noise(50 * 64, 7)));
        model
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, x: Tensor) {
        std::fs::write(self.path(name), tfmill_npz::write(&[("x".into(), x)]).unwrap()).unwrap();
    }

    pub fn convert(
        &self,
        mode: Quantization,
        set: fn(&mut ConvertOptions),
    ) -> Result<Summary, Error> {
        let mut options = ConvertOptions::default();
        options.quantize = Some(mode);
        if matches!(mode, Quantization::Int8 | Quantization::Int16x8) {
            options.calibration = vec![Samples::new(self.path("x.npz"))];
        }
        set(&mut options);
        tfmill::convert(self.path("model"), self.path("model.tflite"), &options)
    }

    pub fn converted_text(&self) -> String {
        let mut options = ConvertOptions::default();
        options.format = tfmill::Format::Mlir;
        tfmill::convert(self.path("model.tflite"), self.path("text"), &options).unwrap();
        std::fs::read_to_string(self.path("text")).unwrap()
    }

    pub fn verify(&self) -> Verification {
        let mut options = VerifyOptions::default();
        options.input = Some(self.path("x.npz"));
        tfmill::verify(self.path("model"), self.path("model.tflite"), &options).unwrap()
    }
}

#[test]
fn each_mode_has_its_size_and_its_error() {
    let model = Model::new("Abs");
    for (mode, most_bytes, errors) in [
        (Quantization::Fp16, 5400, 1e-5..1e-3),
        (Quantization::Dynamic, 3800, 1e-3..1e-2),
        (Quantization::Int16x8, 4200, 1e-3..1e-2),
        (Quantization::Int8, 4200, 3e-3..3e-2),
        (Quantization::Int4, 2600, 2e-2..2e-1),
    ] {
        let (bytes, found) = (model.convert(mode, |_| {}).unwrap().bytes, model.verify());
        assert!(bytes < most_bytes, "{mode:?}: {bytes} bytes");
        assert!(found.quantized && errors.contains(&found.outputs[0].rms), "{mode:?}: {found:?}");
        assert_eq!(found.layers[0].name, "dense", "{mode:?}");
    }
}

#[test]
fn a_layer_that_is_kept_in_float_is_exact() {
    let model = Model::new("Abs");
    model.convert(Quantization::Int4, |it| it.keep_float = vec!["^dense$".into()]).unwrap();
    assert!(model.verify().outputs[0].max < 1e-5);
    let refusal = model.convert(Quantization::Int4, |it| it.keep_float = vec!["dens$".into()]);
    assert!(refusal.unwrap_err().to_string().contains("dens$"));
}

#[test]
fn an_op_without_an_integer_kernel_is_named_or_refused() {
    let model = Model::new("Sin");
    assert_eq!(
        model.convert(Quantization::Int8, |_| {}).unwrap().notes,
        ["left in float: tfl.sin at last"]
    );
    let refusal = model.convert(Quantization::Int8, |it| it.integer_only = true).unwrap_err();
    assert_eq!(refusal.diagnostics()[0].node.as_deref(), Some("last"));
}

#[test]
fn integer_inputs_give_integer_outputs() {
    let model = Model::new("Abs");
    model.convert(Quantization::Int8, |it| it.io_type = Some(IoType::Uint8)).unwrap();
    model.save("bytes.npz", Tensor::from_vec(&[1, 64], vec![0u8; 64]));
    let run = |input| {
        tfmill::run(model.path("model.tflite"), model.path(input), model.path("y.npz"), None)
            .unwrap();
        tfmill_npz::read(&model.path("y.npz")).unwrap().remove(0)
    };
    assert_eq!(run("bytes.npz"), ("y".into(), Tensor::from_vec(&[1, 32], vec![0u8; 32])));
    assert_eq!(run("x.npz").1.dtype(), DType::F32);
}

#[test]
fn each_end_has_its_own_type() {
    let model = Model::new("Abs");
    model.save("signed.npz", Tensor::from_vec(&[1, 64], vec![-128i8; 64]));
    let output = |set| {
        model.convert(Quantization::Int8, set).unwrap();
        let [file, input, output] =
            ["model.tflite", "signed.npz", "y.npz"].map(|it| model.path(it));
        tfmill::run(file, input, &output, None).unwrap();
        tfmill_npz::read(&output).unwrap().remove(0).1
    };
    let bytes =
        output(|it| (it.input_type, it.output_type) = (Some(IoType::Int8), Some(IoType::Uint8)));
    assert_eq!(bytes, Tensor::from_vec(&[1, 32], vec![0u8; 32]));
    let floats =
        output(|it| (it.io_type, it.output_type) = (Some(IoType::Int8), Some(IoType::Float32)));
    assert_eq!(floats, Tensor::from_vec(&[1, 32], vec![0f32; 32]));
    let refusal = model.convert(Quantization::Int8, |it| it.output_type = Some(IoType::Int16));
    assert!(refusal.unwrap_err().to_string().contains("--output-type int16"));
}

#[test]
fn dense_weights_can_have_one_scale() {
    let model = Model::new("Abs");
    for mode in [Quantization::Dynamic, Quantization::Int8, Quantization::Int16x8] {
        model.convert(mode, |_| {}).unwrap();
        assert!(model.converted_text().contains(":f32:0,"), "{mode:?}");
        model.convert(mode, |it| it.per_tensor = Some(PerTensor::Dense)).unwrap();
        assert!(!model.converted_text().contains(":f32:0,"), "{mode:?}");
        assert!((1e-3..3e-2).contains(&model.verify().outputs[0].rms), "{mode:?}");
    }
}

#[test]
fn verify_fails_for_another_model() {
    let (model, other) = (Model::new("Abs"), Model::new("Neg"));
    let found = tfmill::verify(model.path("model"), other.path("model"), &VerifyOptions::default())
        .unwrap();
    assert!(!found.passed && !found.quantized);
    assert_eq!(found.layers[0].name, "last");
}

#[test]
fn faulty_samples_are_refused_by_the_name_of_their_input() {
    let model = Model::new("Abs");
    for (samples, complaint) in [
        (Tensor::from_vec(&[0, 64], Vec::<f32>::new()), "is empty"),
        (Tensor::from_vec(&[2, 63], vec![0f32; 126]), "[2, 63]"),
        (Tensor::from_vec(&[1, 64], vec![f64::INFINITY; 64]), "finite"),
    ] {
        model.save("x.npz", samples);
        let message = model.convert(Quantization::Int8, |_| {}).unwrap_err().to_string();
        assert!(message.contains("'x'") && message.contains(complaint), "{message}");
    }
}

#[test]
fn only_an_op_without_a_kernel_runs_as_converted() {
    let model = Model::new("Softsign");
    model.convert(Quantization::Fp16, |_| {}).unwrap();
    let found = model.verify();
    assert!(
        found.passed && found.notes[0].starts_with("tf.Softsign ran as converted"),
        "{found:?}"
    );
}

#[test]
fn integers_that_are_scaled_as_floats_stay_exact() {
    let model = Model::of_text(
        r#"func.func @main(%x: tensor<4xi32>) -> tensor<4xi32>
            attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
          %factor = "tf.Const"() {value = dense<0.75> : tensor<f32>} : () -> tensor<f32>
          %0 = "tf.Cast"(%x) : (tensor<4xi32>) -> tensor<4xf32>
          %1 = "tf.Mul"(%0, %factor) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
          %2 = "tf.Cast"(%1) : (tensor<4xf32>) -> tensor<4xi32>
          return %2 : tensor<4xi32>
        }"#,
    );
    model.save("x.npz", Tensor::vector(vec![4i32, 10, 1001, 100_000]));
    model.convert(Quantization::Int8, |_| {}).unwrap();
    tfmill::run(model.path("model.tflite"), model.path("x.npz"), model.path("y.npz"), None)
        .unwrap();
    let (_, scaled) = tfmill_npz::read(&model.path("y.npz")).unwrap().remove(0);
    assert_eq!(scaled.to_vec::<i32>(), [3, 7, 750, 75_000]);
}
