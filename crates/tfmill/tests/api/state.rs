//! Quantized variables and loops.

use super::quantized::{Model, noise};
use tfmill::{IoType, Quantization};
use tfmill_tensor::Tensor;

/// Gives `after` of what `before` made of the previous input.
fn delay(before: &str, after: &str) -> Model {
    let model = Model::of_text(&format!(
        r#"!t = tensor<1x8xf32>
        !r = tensor<!tf_type.resource<!t>>
        func.func private @init() {{
          %v = "tfl.var_handle"() {{container = "", shared_name = "v"}} : () -> !r
          %start = "tfl.pseudo_const"() {{value = dense<0.25> : !t}} : () -> !t
          "tfl.assign_variable"(%v, %start) : (!r, !t) -> ()
          return
        }}
        func.func @main(%x: !t) -> !t attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          "tfl.call_once"() {{session_init_function = "init"}} : () -> ()
          %v = "tfl.var_handle"() {{container = "", shared_name = "v"}} : () -> !r
          %old = "tfl.read_variable"(%v) : (!r) -> !t
          %y = "tfl.{after}"(%old) : (!t) -> !t
          %new = "tfl.{before}"(%x) : (!t) -> !t
          "tfl.assign_variable"(%v, %new) : (!r, !t) -> ()
          return %y : !t
        }}"#
    ));
    model.save("x.npz", Tensor::from_vec(&[20, 8], noise(160, 0)));
    model
}

fn variable_is_float(model: &Model) -> bool {
    let text = model.converted_text();
    let read = text.lines().find(|line| line.contains("tfl.read_variable")).unwrap();
    !read.rsplit("->").next().unwrap().contains("!quant")
}

#[test]
fn a_variable_between_integer_ops_holds_integers() {
    let model = delay("tanh", "exp");
    model
        .convert(Quantization::Int8, |it| {
            (it.io_type, it.integer_only) = (Some(IoType::Int8), true)
        })
        .unwrap();
    // The readers take the very grid that the kernel of tanh gives.
    assert!(!model.converted_text().contains("quantize\""));
    model.save("x.npz", Tensor::from_vec(&[1, 8], noise(8, 0)));
    assert!(model.verify().outputs[0].rms < 0.01);
}

#[test]
fn only_a_variable_between_float_ops_stays_in_float() {
    for (before, after, is_float) in
        [("sin", "cos", true), ("sin", "exp", false), ("exp", "cos", false)]
    {
        let model = delay(before, after);
        model.convert(Quantization::Int8, |_| {}).unwrap();
        assert_eq!(variable_is_float(&model), is_float, "{before}, {after}");
    }
}

#[test]
fn a_loop_needs_no_floats_even_if_it_comes_from_a_tflite_file() {
    let model = Model::of_text(
        r#"!t = tensor<1x8xf32>
        !i = tensor<i32>
        func.func @main(%x: !t) -> !t attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
          %zero = "tf.Const"() {value = dense<0> : !i} : () -> !i
          %one = "tf.Const"() {value = dense<1> : !i} : () -> !i
          %three = "tf.Const"() {value = dense<3> : !i} : () -> !i
          %start = "tf.Const"() {value = dense<-2.0> : !t} : () -> !t
          %0:2 = "tf.WhileRegion"(%zero, %start) ({
          ^bb0(%i: !i, %sum: !t):
            %more = "tf.Less"(%i, %three) : (!i, !i) -> tensor<i1>
            "tf.Yield"(%more) : (tensor<i1>) -> ()
          }, {
          ^bb0(%i: !i, %sum: !t):
            %next = "tf.AddV2"(%i, %one) : (!i, !i) -> !i
            %new = "tf.AddV2"(%sum, %x) : (!t, !t) -> !t
            "tf.Yield"(%next, %new) : (!i, !t) -> ()
          }) {is_stateless = true} : (!i, !t) -> (!i, !t)
          return %0#1 : !t
        }"#,
    );
    model.save("x.npz", Tensor::from_vec(&[20, 8], noise(160, 0)));
    for _ in ["from text", "from a float file"] {
        model.convert(Quantization::Int8, |it| it.integer_only = true).unwrap();
        let mut options = tfmill::VerifyOptions::default();
        model.save("one.npz", Tensor::from_vec(&[1, 8], noise(8, 0)));
        options.input = Some(model.path("one.npz"));
        let found = tfmill::verify(model.path("model"), model.path("model.tflite"), &options);
        assert!(found.unwrap().outputs[0].rms < 0.05);
        tfmill::convert(model.path("model"), model.path("float"), &Default::default()).unwrap();
        std::fs::rename(model.path("float"), model.path("model")).unwrap();
    }
}
