//! Constants and plain arithmetic.

use crate::syntax::{CAST, SAME_TYPE};
use tfmill_ir::{Attr, Dialect, Ir, Op, OpState, Result, Traits, Type, ensure, op};
use tfmill_text::{ResultNames, Syntax};

pub static DIALECT: Dialect = Dialect {
    ops: &[OPS],
    constant: |value, ty| {
        (value.ty() == Some(ty))
            .then(|| OpState::new("arith.constant").attr("value", value).result(ty))
    },
    ..Dialect::new("arith")
};

op! {
    OPS in DIALECT;

    "arith.constant" Constant() -> (result) { value: Attr }
    traits: Traits::CONSTANT,
    verify: verify_constant,
    infer: |q| Some(vec![q.get::<Attr>("value")?.ty()?]),
    eval: |q| Some(vec![q.get("value")?]),
    interfaces: &[&CONSTANT, &ResultNames(constant_name)];

    "arith.addf" AddF(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.subf" SubF(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.mulf" MulF(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.divf" DivF(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.addi" AddI(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.subi" SubI(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.muli" MulI(lhs, rhs) -> (result) {} traits: Traits::PURE, interfaces: &[&SAME_TYPE];
    "arith.index_cast" IndexCast(input) -> (result) {} traits: Traits::PURE, interfaces: &[&CAST];
}

fn verify_constant(ir: &Ir, op: Op) -> Result {
    let ty = ir.attr(op, "value").and_then(Attr::ty);
    ensure!(ty == ir.result_type(op), "must have the type of its value");
    Ok(())
}

fn constant_name(ir: &Ir, op: Op, _: usize) -> Option<String> {
    Some(match ir.attr(op, "value")? {
        Attr::Bool(value) => value.to_string(),
        Attr::Int(value, ty) if *ty == Type::INDEX => format!("c{value}"),
        Attr::Int(value, ty) => format!("c{value}_{ty}"),
        _ => "cst".into(),
    })
}

static CONSTANT: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs = parser.optional_attr_dict()?;
        let value = parser.attr()?;
        state.results = Some(vec![value.ty().ok_or("the constant needs a type")?]);
        state.attrs.set("value", value);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let value = ir.attr(op, "value").filter(|value| value.ty() == ir.result_type(op))?;
        printer.attr_dict(op, &["value"]).text(" ").attr(value);
        Some(())
    },
};
