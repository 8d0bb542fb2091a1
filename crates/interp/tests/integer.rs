//! What sets integer kernels apart from rounded real numbers. `zoo kernels` tries every kernel.

use tfmill_interp::Interpreter;
use tfmill_ir::{Dialect, Ir, Op, Result, Tensor};
use tfmill_std_ops::{QUANT, arith, func};

static DIALECTS: &[&Dialect] = &[&QUANT, &arith::DIALECT, &func::DIALECT, &tfmill_tfl::DIALECT];

const TYPES: &str = "
    !one = !quant.uniform<i8:f32, 1.0>
    !four = !quant.uniform<i8:f32, 4.0>
    !shifted = !quant.uniform<u8:f32, 0.5:100>
    !wide = !quant.uniform<i16:f32, 1.0>
    !share = !quant.uniform<i8:f32, 0.00390625:-128>";
const LINEAR: &str = r#"fused_activation_function = "NONE""#;
const DENSE: &str =
    r#"fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT""#;

/// A function from `%x` to `%y`.
fn function(input: &str, output: &str, body: &str) -> (Ir, Op) {
    let text = format!(
        r#"{TYPES}
        func.func @main(%x: tensor<{input}>) -> tensor<{output}> {{
          %none = "tfl.no_value"() {{value}} : () -> none
          {body}
          return %y : tensor<{output}>
        }}"#
    );
    let ir = tfmill_text::parse(text.as_bytes(), DIALECTS, Default::default()).unwrap();
    let main = ir.children(ir.module()).next().unwrap();
    (ir, main)
}

fn input_for((ir, main): &(Ir, Op), x: &[f32]) -> [Tensor; 1] {
    [Tensor::from_vec(&ir.signature(*main).0[0].static_shape().unwrap(), x.to_vec())]
}

fn run(model: &(Ir, Op), x: &[f32]) -> Result<Vec<f32>> {
    let outputs =
        Interpreter::new(&model.0, || false).run_unobserved(model.1, &input_for(model, x));
    Ok(outputs?[0].to_vec())
}

fn unary(op: &str, attrs: &str, input: &str, output: &str) -> (Ir, Op) {
    let body =
        format!(r#"%y = "tfl.{op}"(%x) {{{attrs}}} : (tensor<{input}>) -> tensor<{output}>"#);
    function(input, output, &body)
}

/// With weights that all have one code.
fn layer(op: &str, attrs: &str, [input, sizes, output]: [&str; 3], code: i8) -> (Ir, Op) {
    let body = format!(
        r#"%w = "tfl.pseudo_qconst"() {{qtype = tensor<{sizes}x!one>, value = dense<{code}> : tensor<{sizes}xi8>}} : () -> tensor<{sizes}x!one>
           %y = "tfl.{op}"(%x, %w, %none) {{{attrs}}} : (tensor<{input}>, tensor<{sizes}x!one>, none) -> tensor<{output}>"#
    );
    function(input, output, &body)
}

#[test]
fn a_convolution_rounds_twice_and_a_dense_layer_once() {
    let window = format!(r#"{LINEAR}, padding = "VALID", stride_h = 1 : i32, stride_w = 1 : i32"#);
    let convolution = layer("conv_2d", &window, ["1x1x4x1x!one", "1x1x1x1", "1x1x4x1x!four"], 1);
    let dense = layer("fully_connected", DENSE, ["4x1x!one", "1x1", "4x1x!four"], 1);
    assert_eq!(run(&convolution, &[5.0, 6.0, -5.0, -6.0]).unwrap(), [8.0, 8.0, -4.0, -8.0]);
    assert_eq!(run(&dense, &[5.0, 6.0, -5.0, -6.0]).unwrap(), [4.0, 8.0, -4.0, -8.0]);
}

#[test]
fn sums_wrap_around_at_the_width_of_their_accumulator() {
    let types = ["1x1024x!wide", "1x1024", "1x1x!quant.uniform<i16:f32, 1048576.0>"];
    let narrow = format!("{DENSE}, quantized_bias_type = i32");
    let sum =
        |attrs| run(&layer("fully_connected", attrs, types, 96), &[32000.0; 1024]).unwrap()[0];
    assert_eq!(sum(DENSE), 1024.0 * 96.0 * 32000.0);
    assert_eq!(sum(&narrow), 1024.0 * 96.0 * 32000.0 - 2f32.powi(32));
}

#[test]
fn a_hybrid_layer_rounds_its_input_as_its_option_says() {
    let (types, shifted) = (["1x2xf32", "1x2", "1x1xf32"], ", asymmetric_quantize_inputs = true");
    let sum =
        |attrs: &str| run(&layer("fully_connected", attrs, types, 1), &[255.0, 1.2]).unwrap()[0];
    assert!((sum(DENSE) - 128.0 * 255.0 / 127.0).abs() < 1e-3);
    assert_eq!(sum(&format!("{DENSE}{shifted}")), 256.0);
}

#[test]
fn a_kernel_fails_on_the_values_that_the_runtime_fails_on() {
    let root = unary("rsqrt", "", "2x!one", "2x!share");
    assert_eq!(run(&root, &[4.0, 0.0]).unwrap(), [0.5, 255.0 / 256.0]);
    let mut interpreter = Interpreter::new(&root.0, || false);
    assert!(interpreter.run_unobserved(root.1, &input_for(&root, &[4.0, -1.0])).is_err());
    assert!(root.0.is(interpreter.failed_kernel.unwrap(), "tfl.rsqrt"));

    let softmax = unary("softmax", "beta = 1.0 : f32", "512x!one", "512x!share");
    let mut logits = [0.0; 512];
    assert!(run(&softmax, &logits).unwrap_err().message.contains("1/512"));
    logits[0] = 30.0;
    assert_eq!(run(&softmax, &logits).unwrap()[..2], [255.0 / 256.0, 0.0]);

    let body = format!(
        r#"%y = "tfl.div"(%x, %x) {{{LINEAR}}} : (tensor<2x!one>, tensor<2x!one>) -> tensor<2x!share>"#
    );
    assert!(run(&function("2x!one", "2x!share", &body), &[1.0, 0.4]).is_err());
}

#[test]
fn widths_mix_and_the_observer_sees_real_numbers() {
    let body = r#"
        %margins = arith.constant dense<[[1, 0]]> : tensor<1x2xi32>
        %0 = "tfl.quantize"(%x) {qtype = tensor<3x!shifted>} : (tensor<3xf32>) -> tensor<3x!shifted>
        %1 = "tfl.pad"(%0, %margins) : (tensor<3x!shifted>, tensor<1x2xi32>) -> tensor<4x!shifted>
        %2 = "tfl.quantize"(%1) {qtype = tensor<4x!wide>} : (tensor<4x!shifted>) -> tensor<4x!wide>
        %y = "tfl.dequantize"(%2) : (tensor<4x!wide>) -> tensor<4xf32>"#;
    let (model, mut seen) = (function("3xf32", "4xf32", body), Vec::new());
    let inputs = input_for(&model, &[0.25, -70.0, 2.6]);
    let observe = &mut |_, real: &Tensor| seen.push(real.to_vec::<f32>());
    Interpreter::new(&model.0, || false).run(model.1, &inputs, observe).unwrap();
    let widened = vec![0.0, 1.0, -50.0, 3.0];
    assert_eq!(
        seen[1..],
        [vec![0.5, -50.0, 2.5], vec![0.0, 0.5, -50.0, 2.5], widened.clone(), widened]
    );
}
