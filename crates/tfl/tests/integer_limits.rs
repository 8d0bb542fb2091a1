//! The scales that are advised for an op, against the check of the same op.

use tfmill_ir::{Dialect, Ir, Op, QuantType, Type};
use tfmill_std_ops::{QUANT, arith, func};
use tfmill_tfl::{check_integer_limits, operand_scales, result_scales};

static DIALECTS: &[&Dialect] = &[&QUANT, &arith::DIALECT, &func::DIALECT, &tfmill_tfl::DIALECT];

/// An op in float, whose operands are `%x`, `%y`, the constant `%c` or the axis `%axis`.
fn op(name: &str, operands: &str, attrs: &str) -> (Ir, Op) {
    let ty = |operand| match operand {
        "%axis" => "tensor<1xi32>",
        "%none" => "none",
        _ => "tensor<64x64xf32>",
    };
    let types = operands.split(", ").map(ty).collect::<Vec<_>>().join(", ");
    let text = format!(
        r#"func.func @main(%x: tensor<64x64xf32>, %y: tensor<64x64xf32>) {{
          %none = "tfl.no_value"() {{value}} : () -> none
          %axis = arith.constant dense<0> : tensor<1xi32>
          %c = arith.constant dense<0.0> : tensor<64x64xf32>
          %0 = "tfl.{name}"({operands}) {{{attrs}}} : ({types}) -> tensor<*xf32>
          return
        }}"#
    );
    let ir = tfmill_text::parse(text.as_bytes(), DIALECTS, Default::default()).unwrap();
    let op = ir.find_all(ir.module(), &format!("tfl.{name}"))[0];
    (ir, op)
}

fn on_grid(ty: Type, bits: u32, scale: f64) -> Type {
    ty.with_element(QuantType::storage(true, bits, false).with_grids(None, &[(scale, 0)]).ty())
}

#[test]
fn the_advised_scales_of_a_result_are_those_that_pass() {
    let (linear, clamped) =
        (r#"fused_activation_function = "NONE""#, r#"fused_activation_function = "RELU6""#);
    let cases = [
        ("add", "%x, %y", linear),
        ("sub", "%x, %y", linear),
        ("sub", "%x, %y", clamped),
        ("mul", "%x, %y", linear),
        ("div", "%x, %y", linear),
        ("relu6", "%x", ""),
        ("leaky_relu", "%x", "alpha = 3.0 : f32"),
        ("sum", "%x, %axis", "keep_dims = false"),
        ("batch_matmul", "%x, %y", ""),
        ("fully_connected", "%x, %y, %none", linear),
    ];
    for ((name, operands, attrs), bits) in cases.into_iter().flat_map(|it| [(it, 8), (it, 16)]) {
        let (mut ir, op) = op(name, operands, attrs);
        let quantize = |ty: Type| if ty.is_float() { on_grid(ty, bits, 1e-3) } else { ty };
        let types: Vec<_> = ir.operand_types(op).into_iter().map(quantize).collect();
        let advised = result_scales(&ir, op, &types, bits);
        for (operand, ty) in ir.operands(op).to_vec().into_iter().zip(types) {
            ir.set_type(operand, ty);
        }
        let mut passes = |scale: f64| {
            let result = ir.results(op)[0];
            ir.set_type(result, on_grid(ir.ty(result), bits, scale));
            check_integer_limits(&ir, op).is_ok()
        };
        let (least, most) = advised.into_inner();
        assert!(least > 1e-30 && passes(least) && !passes(least * 0.99), "{name} in {bits} bits");
        assert!(passes(most.min(1e3)), "{name} in {bits} bits");
        assert_eq!(most < 1e30 && !passes(most * 1.01), name == "div", "{name} in {bits} bits");
    }
}

#[test]
fn roles_fix_a_scale() {
    let (ir, tanh) = op("tanh", "%x", "");
    let given = |bits, scale| on_grid(ir.operand_types(tanh)[0], bits, scale);
    assert_eq!(result_scales(&ir, tanh, &[given(16, 0.1)], 16), 1.0 / 32768.0..=1.0 / 32768.0);
    let (ir, maximum) = op("maximum", "%x, %y", "");
    assert_eq!(result_scales(&ir, maximum, &[given(8, 0.5); 2], 8), 0.5..=0.5);
    assert!(result_scales(&ir, maximum, &[given(8, 0.5), given(8, 0.25)], 8).is_empty());
}

#[test]
fn a_comparison_bounds_its_operands_but_a_constant_may_be_fine() {
    let (ir, greater) = op("greater", "%x, %c", "");
    let allows = |index, scale| operand_scales(&ir, greater, index, 8).contains(&scale);
    assert_eq!([1e-9, 0.01, 1.0].map(|scale| allows(0, scale)), [false, true, false]);
    assert_eq!([1e-9, 0.01, 1.0].map(|scale| allows(1, scale)), [true, true, false]);
}
