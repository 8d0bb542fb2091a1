//! Targets, older runtimes, recurrent layers and C arrays. Each result is run by the interpreter;
//! `zoo device` has the devices' own tools judge.

use super::quantized::{Model, noise};
use std::process::Command;
use tfmill::{ConvertOptions, Error, Format, Quantization, Rnn, Samples, Summary, Target};
use tfmill_tensor::Tensor;

/// A model of one input. `body` goes from `%x` to `%y`, and its `W(sizes)` are seeded constants.
fn model(input: &str, output: &str, body: &str, sample: &[usize]) -> Model {
    let mut parts = body.split("W(");
    let mut text = parts.next().unwrap().to_string();
    for (seed, part) in parts.enumerate() {
        let (sizes, rest) = part.split_once(')').unwrap();
        let count = sizes.split('x').map(|size| size.parse::<usize>().unwrap()).product();
        let bytes = noise(count, 31 * seed).into_iter().flat_map(|it| (it - 0.5).to_le_bytes());
        let hex: String = bytes.map(|byte| format!("{byte:02X}")).collect();
        text += &format!(r#"arith.constant dense<"0x{hex}"> : tensor<{sizes}xf32>{rest}"#);
    }
    let model = Model::of_text(&format!(
        r#"func.func @main(%x: tensor<{input}xf32>) -> tensor<{output}xf32>
            attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          {text}
          return %y : tensor<{output}xf32>
        }}"#
    ));
    let numbers = noise(sample.iter().product(), 7).into_iter().map(|it| 6.0 * it - 3.0);
    model.save("x.npz", Tensor::from_vec(sample, numbers.collect()));
    model
}

/// One op on `%x`, and on integer constants with these values.
fn one_op(name: &str, input: &[usize], integers: &[&str], attrs: &str, output: &str) -> Model {
    let sizes = input.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let (mut body, mut operands, mut types) = (String::new(), String::new(), String::new());
    for (at, constant) in integers.iter().enumerate() {
        let (values, shape) = constant.split_once(" : ").unwrap();
        body += &format!("%c{at} = arith.constant dense<{values}> : tensor<{shape}xi32>\n");
        operands += &format!(", %c{at}");
        types += &format!(", tensor<{shape}xi32>");
    }
    body += &format!(
        r#"%y = "tfl.{name}"(%x{operands}) {{{attrs}}}
             : (tensor<{sizes}xf32>{types}) -> tensor<{output}xf32> loc("node")"#
    );
    model(&sizes, output, &body, input)
}

fn convert(model: &Model, set: impl Fn(&mut ConvertOptions)) -> Result<Summary, Error> {
    let mut options = ConvertOptions::default();
    set(&mut options);
    if options.quantize == Some(Quantization::Int8) {
        options.calibration = vec![Samples::new(model.path("x.npz"))];
    }
    tfmill::convert(model.path("model"), model.path("model.tflite"), &options)
}

fn error(model: &Model) -> f64 {
    model.verify().outputs[0].max
}

#[test]
fn what_a_target_lacks_is_rewritten() {
    use Target::*;
    let sliced = "begin_mask = 0 : i32, end_mask = 2 : i32, ellipsis_mask = 0 : i32, \
                  new_axis_mask = 0 : i32, shrink_axis_mask = 1 : i32";
    let lrn = "radius = 1 : i32, bias = 2.0 : f32, alpha = 0.3 : f32, beta = 0.75 : f32";
    let symmetric = "mode = #tfl<mirror_pad_attr SYMMETRIC>";
    let cases: &[(_, _, &[usize], &[&str], _, _)] = &[
        (Micro, "gelu", &[2, 50], &[], "approximate = false", "2x50"),
        (Micro, "gelu", &[2, 50], &[], "approximate = true", "2x50"),
        (Micro, "sign", &[9], &[], "", "9"),
        (Micro, "relu_n1_to_1", &[9], &[], "", "9"),
        (Micro, "tile", &[2, 3], &["[3, 19] : 2"], "", "6x57"),
        (Micro, "tile", &[2, 3, 1, 4, 1, 5], &["[1, 1, 2, 1, 2, 1] : 6"], "", "2x3x2x4x2x5"),
        (Micro, "broadcast_to", &[3, 1], &["[2, 3, 4] : 3"], "", "2x3x4"),
        (Micro, "reduce_prod", &[3, 7, 2], &["[0, 1] : 2"], "keep_dims = false", "2"),
        (Micro, "local_response_normalization", &[1, 2, 2, 5], &[], lrn, "1x2x2x5"),
        (Gpu, "log_softmax", &[2, 5], &[], "", "2x5"),
        (Gpu, "ceil", &[9], &[], "", "9"),
        (Gpu, "reverse_v2", &[1, 3, 4], &["[1, 2] : 2"], "", "1x3x4"),
        (Gpu, "mirror_pad", &[1, 3, 4], &["[[0, 0], [2, 1], [0, 3]] : 3x2"], symmetric, "1x6x7"),
        (Gpu, "strided_slice", &[3, 7], &["[1, 6] : 2", "[2, 0] : 2", "[1, -2] : 2"], sliced, "4"),
        (EdgeTpu, "hard_swish", &[1, 30], &[], "", "1x30"),
        (EdgeTpu, "leaky_relu", &[1, 30], &[], "alpha = 0.2 : f32", "1x30"),
        (EdgeTpu, "depth_to_space", &[1, 1, 3, 8], &[], "block_size = 2 : i32", "1x2x6x2"),
    ];
    for &(target, name, input, integers, attrs, output) in cases {
        let model = one_op(name, input, integers, attrs, output);
        let summary = convert(&model, |options| {
            options.target = Some(target);
            if target == EdgeTpu {
                options.quantize = Some(Quantization::Int8);
                options.io_type = Some(tfmill::IoType::Int8);
            }
        });
        assert_eq!(summary.unwrap().warnings.len(), 0, "{name}");
        let kept = format!("\"tfl.{name}\"");
        assert!(name == "strided_slice" || !model.converted_text().contains(&kept), "{name}");
        assert!(error(&model) < if target == EdgeTpu { 0.03 } else { 1e-5 }, "{name}");
    }
}

#[test]
fn what_remains_is_an_error_or_a_warning_at_its_node() {
    let body = r#"%y = "tfl.atan2"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> loc("angle")"#;
    let model = model("4", "4", body, &[4]);
    let refusal = convert(&model, |it| it.target = Some(Target::Micro)).unwrap_err();
    assert_eq!(refusal.diagnostics()[0].node.as_deref(), Some("angle"));
    assert!(!model.path("model.tflite").exists());
    assert!(convert(&model, |it| it.target = Some(Target::Gpu)).unwrap().warnings.is_empty());
    let summary = convert(&model, |it| it.target = Some(Target::EdgeTpu)).unwrap();
    assert_eq!(summary.warnings[0].node.as_deref(), Some("angle"));
    let too_old = convert(&model, |it| it.max_runtime_version = "2.9".parse().ok()).unwrap_err();
    assert!(too_old.to_string().contains("node 'angle': 'tfl.atan2' op needs runtime 2.10.0"));
    assert!(convert(&model, |it| it.max_runtime_version = "2.10".parse().ok()).is_ok());
}

fn dense(batch: &str, sample: usize) -> Model {
    let body = format!(
        r#"%w = W(64x32)
           %0 = "tf.MatMul"(%x, %w) : (tensor<{batch}x64xf32>, tensor<64x32xf32>) -> tensor<{batch}x32xf32>
           %y = "tfl.gelu"(%0) : (tensor<{batch}x32xf32>) -> tensor<{batch}x32xf32>"#
    );
    model(&format!("{batch}x64"), &format!("{batch}x32"), &body, &[sample, 64])
}

#[test]
fn an_older_runtime_gets_forms_that_it_loads() {
    let model = dense("?", 3);
    for (version, quantize, most) in
        [("1.14", None, 1e-5), ("2.2", Some(Quantization::Dynamic), 0.03)]
    {
        convert(&model, |options| {
            options.max_runtime_version = version.parse().ok();
            options.quantize = quantize;
        })
        .unwrap();
        let file = std::fs::read(model.path("model.tflite")).unwrap();
        assert!(file.windows(7).any(|it| it == b"1.14.0\0"), "{version}");
        assert!(error(&model) < most, "{version}");
    }
}

#[test]
fn the_batch_is_pinned() {
    let model = dense("?", 3);
    assert_eq!(convert(&model, |_| {}).unwrap().peak_activation_bytes, None);
    let summary = convert(&model, |it| it.batch_size = Some(3)).unwrap();
    assert_eq!(summary.signatures[0].outputs[0].shape, Some(vec![3, 32]));
    assert_eq!(summary.peak_activation_bytes, Some(4 * 3 * (64 + 32)));
    assert!(error(&model) < 1e-5);
    let summary = convert(&model, |it| it.target = Some(Target::Gpu)).unwrap();
    assert_eq!(summary.signatures[0].inputs[0].shape, Some(vec![1, 64]));
    // Three samples do not fill batches of two.
    convert(&model, |it| (it.batch_size, it.quantize) = (Some(2), Some(Quantization::Int8)))
        .unwrap();
}

#[test]
fn sizes_that_cannot_be_pinned_are_named() {
    let fixed = convert(&dense("5", 5), |it| it.batch_size = Some(3)).unwrap_err();
    assert!(fixed.to_string().contains("'x' has 5"));
    let body = r#"%y = "tf.Neg"(%x) : (tensor<?x?x3xf32>) -> tensor<?x?x3xf32>"#;
    let model = model("?x?x3", "?x?x3", body, &[1, 2, 3]);
    let open = convert(&model, |it| it.target = Some(Target::Micro)).unwrap_err();
    assert!(open.to_string().contains("--input-shape x=1,N,3"));
}

/// Five steps of an LSTM that has one product for all gates, in TensorFlow 1's order.
fn lstm(squash: &str, start: &str) -> Model {
    let body = r#"
        %w = W(7x16)
        %b = W(16)
        %0 = arith.constant dense<0> : I
        %1 = arith.constant dense<1> : I
        %5 = arith.constant dense<5> : I
        %start = arith.constant dense<START> : S
        %end:3 = "tf.WhileRegion"(%0, %start, %start) ({
        ^bb0(%t: I, %h: S, %c: S):
          %more = "tf.Less"(%t, %5) : (I, I) -> tensor<i1>
          "tf.Yield"(%more) : (tensor<i1>) -> ()
        }, {
        ^bb0(%t: I, %h: S, %c: S):
          %row = "tf.GatherV2"(%x, %t, %0) : (tensor<5x2x3xf32>, I, I) -> tensor<2x3xf32>
          %both = "tf.ConcatV2"(%row, %h, %1) : (tensor<2x3xf32>, S, I) -> tensor<2x7xf32>
          %sums = "tf.MatMul"(%both, %w) : (tensor<2x7xf32>, tensor<7x16xf32>) -> tensor<2x16xf32>
          %all = "tf.AddV2"(%sums, %b) : (tensor<2x16xf32>, tensor<16xf32>) -> tensor<2x16xf32>
          %gate:4 = "tf.Split"(%1, %all) : (I, tensor<2x16xf32>) -> (S, S, S, S)
          %one = arith.constant dense<1.0> : tensor<f32>
          %raised = "tf.AddV2"(%gate#2, %one) : (S, tensor<f32>) -> S
          %i = "tf.Sigmoid"(%gate#0) : (S) -> S
          %g = "tf.Tanh"(%gate#1) : (S) -> S
          %f = "tf.Sigmoid"(%raised) : (S) -> S
          %o = "tf.Sigmoid"(%gate#3) : (S) -> S
          %kept = "tf.Mul"(%c, %f) : (S, S) -> S
          %added = "tf.Mul"(%i, %g) : (S, S) -> S
          %cell = "tf.AddV2"(%added, %kept) : (S, S) -> S
          %shown = "tf.SQUASH"(%cell) : (S) -> S
          %hidden = "tf.Mul"(%shown, %o) : (S, S) -> S
          %next = "tf.AddV2"(%t, %1) : (I, I) -> I
          "tf.Yield"(%next, %hidden, %cell) : (I, S, S) -> ()
        }) {is_stateless = true} : (I, S, S) -> (I, S, S) loc("steps")
        %y = "tf.Identity"(%end#1) : (S) -> S"#;
    let word = |word: &str| match word.trim_end_matches(|it: char| !it.is_alphanumeric()) {
        "I" => word.replacen('I', "tensor<i32>", 1),
        "S" => word.replacen('S', "tensor<2x4xf32>", 1),
        _ => word.replace("START", start).replace("SQUASH", squash),
    };
    let body: String = body.split_inclusive([' ', '(', '\n']).map(word).collect();
    model("5x2x3", "2x4", &body, &[5, 2, 3])
}

#[test]
fn an_lstm_takes_each_form() {
    let model = lstm("Tanh", "0.0");
    for (quantize, most) in [(None, 1e-5), (Some(Quantization::Int8), 0.1)] {
        for rnn in [Rnn::Loop, Rnn::Fused, Rnn::Unrolled] {
            let summary = convert(&model, |options| {
                (options.rnn, options.quantize) = (rnn, quantize);
                options.integer_only = quantize.is_some();
            });
            let (text, is_fused) = (model.converted_text(), rnn == Rnn::Fused);
            assert_eq!(summary.unwrap().notes.iter().any(|note| note.contains("reset")), is_fused);
            assert_eq!(text.contains("tfl.while"), rnn == Rnn::Loop);
            assert_eq!(text.contains("unidirectional_sequence_lstm"), is_fused);
            assert!(error(&model) < most, "{rnn:?}");
        }
    }
}

#[test]
fn what_only_resembles_an_lstm_stays_a_loop() {
    for (squash, start, why) in [("Sigmoid", "0.0", "does not compute"), ("Tanh", "0.5", "zero")] {
        let model = lstm(squash, start);
        let warning = convert(&model, |it| it.rnn = Rnn::Fused).unwrap().warnings.remove(0);
        assert!(warning.node.as_deref() == Some("steps") && warning.message.contains(why));
        assert!(error(&model) < 1e-5);
    }
}

/// Prints the array, after checking its alignment and the ops that the header registers.
const PROGRAM: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include "1st-model.h"
#ifdef __cplusplus
struct Resolver {
  int added = 0;
  int AddFullyConnected() { return !++added; }
};
#endif
int main(void) {
#ifdef __cplusplus
  Resolver resolver;
  if (!model_1st_model_register_ops(resolver) || resolver.added != MODEL_1ST_MODEL_OP_COUNT) return 1;
#endif
  fwrite(model_1st_model_tflite, 1, sizeof model_1st_model_tflite, stdout);
  return (uintptr_t)model_1st_model_tflite % 16;
}
"#;

#[test]
fn the_c_array_compiles_and_holds_the_file() {
    let model = dense("1", 1);
    let mut options = ConvertOptions::default();
    options.format = Format::C;
    let summary = tfmill::convert(model.path("model"), model.path("1st-model.c"), &options);
    assert!(summary.unwrap().notes.iter().any(|note| note.contains("no kernel for tfl.gelu")));
    assert!(tfmill::convert(model.path("model"), model.path("model.h"), &options).is_err());
    convert(&model, |_| {}).unwrap();
    std::fs::write(model.path("main.c"), PROGRAM).unwrap();
    for (compiler, language) in [("cc", ["-xc", "-std=c99"]), ("c++", ["-xc++", "-std=c++11"])] {
        let built = Command::new(compiler)
            .args(language)
            .args(["-Wall", "-Wextra", "-pedantic", "-Werror", "main.c", "1st-model.c"])
            .current_dir(model.path(""))
            .status();
        assert!(built.unwrap().success());
        let run = Command::new(model.path("a.out")).output().unwrap();
        assert!(run.status.success());
        assert!(run.stdout == std::fs::read(model.path("model.tflite")).unwrap());
    }
}
