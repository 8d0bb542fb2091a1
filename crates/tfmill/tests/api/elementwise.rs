//! What an elementwise op gets from its one entry in `crates/tfl/src/ops`. A new op is tried here
//! without being listed.

use super::quantized::{Model, noise};
use tfmill::{ConvertOptions, Quantization, Samples};
use tfmill_ir::OpDef;
use tfmill_tensor::Tensor;
use tfmill_tfl::element::{F32, QI8};
use tfmill_tfl::{Family, Spec};

fn elementwise() -> impl Iterator<Item = (&'static OpDef, &'static Spec)> {
    tfmill_tfl::specs().filter(|(_, spec)| spec.family == Family::Elementwise)
}

fn takes(spec: &Spec, elements: tfmill_tfl::element::Elements) -> bool {
    spec.takes.get(spec.data).is_some_and(|taken| taken & elements != 0)
}

#[test]
fn an_op_whose_kernel_takes_bytes_has_a_role() {
    for (def, spec) in elementwise() {
        let is_wanted = takes(spec, QI8);
        assert_eq!(spec.quant.is_some(), is_wanted, "{}: `quant` and `takes` disagree", def.name);
    }
}

/// A model that applies `op` to its input, or to a constant whose result then meets the input.
fn model(op: &str, on_constant: bool) -> Model {
    let apply = |value| format!(r#""{op}"({value}) : (!T) -> !T"#);
    let body = match on_constant {
        false => format!("%y = {}", apply("%x")),
        true => format!(
            r#"%c = arith.constant dense<[[0.7, 1.1, 1.6, 2.3]]> : !T
               %0 = {}
               %y = "tfl.atan2"(%0, %x) : (!T, !T) -> !T"#,
            apply("%c")
        ),
    };
    let model = Model::of_text(&format!(
        r#"!T = tensor<1x4xf32>
        func.func @main(%x: !T) -> !T attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          {body}
          return %y : !T
        }}"#
    ));
    // Clear of zero, where some ops have a pole.
    let samples = noise(64, 7).into_iter().map(|it| 1.0 + 2.0 * it);
    model.save("x.npz", Tensor::from_vec(&[16, 4], samples.collect()));
    model
}

/// The line of the converted model that holds the op, if it is still there.
fn converted(model: &Model, def: &OpDef, quantize: Option<Quantization>) -> Option<String> {
    let mut options = ConvertOptions::default();
    options.quantize = quantize;
    options.calibration.extend(quantize.map(|_| Samples::new(model.path("x.npz"))));
    tfmill::convert(model.path("model"), model.path("model.tflite"), &options).unwrap();
    let is_own = |line: &&str| line.split([' ', '"', '(']).any(|word| word == def.name);
    model.converted_text().lines().find(is_own).map(str::to_string)
}

#[test]
fn a_function_of_one_float_converts_folds_runs_and_quantizes() {
    let is_function = |(def, spec): &(&OpDef, &Spec)| {
        def.operands.len() == 1 && takes(spec, F32) && spec.gives.is_empty()
    };
    for (def, spec) in elementwise().filter(is_function) {
        let name = def.name;
        // It is a constant, whatever its operand.
        if name == "tfl.zeros_like" {
            continue;
        }
        for &source in [name].iter().filter(|_| spec.from_tf.is_empty()).chain(spec.from_tf) {
            let plain = model(source, false);
            assert!(converted(&plain, def, None).is_some(), "{source} does not become {name}");
            assert!(plain.verify().outputs[0].max < 1e-5, "{name} differs from {source}");
            if spec.quant.is_some() {
                let line = converted(&plain, def, Some(Quantization::Int8)).unwrap();
                assert!(line.contains("!quant.uniform<i8"), "{name} stays in float");
                assert!(plain.verify().outputs[0].max < 0.2, "{name} is far off in integers");
            }
        }
        // TensorFlow has no op for these, so they are only fused from ops that have been folded.
        if !matches!(name, "tfl.gelu" | "tfl.hard_swish") {
            // An op with attributes comes from TensorFlow's, which has defaults for them.
            let own = def.attrs.is_empty().then_some(name);
            let source = own.or(spec.from_tf.first().copied()).unwrap();
            assert_eq!(converted(&model(source, true), def, None), None, "{name} does not fold");
        }
    }
}
