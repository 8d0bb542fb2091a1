//! The few ops of the `tensor` dialect that TensorFlow's passes make.

use crate::syntax::CAST;
use tfmill_ir::{Dialect, Folded, Ir, Op, Result, Traits, Type, Value, ensure, op};
use tfmill_text::{ResultNames, Syntax};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("tensor") };

op! {
    OPS in DIALECT;

    /// The same tensor, with more or less of its shape known.
    "tensor.cast" Cast(source) -> (dest) {}
    traits: Traits::PURE,
    verify: verify_cast,
    fold: |ir, op| {
        let source = ir.operand(op, 0).filter(|&source| ir.result_type(op) == Some(ir.ty(source)))?;
        Some(vec![Folded::Value(source)])
    },
    interfaces: &[&CAST, &ResultNames(|_, _, _| Some("cast".into()))];

    "tensor.extract" Extract(tensor, indices: Vec<Value>) -> (result) {}
    traits: Traits::PURE,
    infer: |q| Some(vec![q.element(0)?]),
    interfaces: &[&EXTRACT, &ResultNames(|_, _, _| Some("extracted".into()))];
}

fn verify_cast(ir: &Ir, op: Op) -> Result {
    let (from, to) = (ir.operand_types(op)[0], ir.result_types(op)[0]);
    ensure!(
        from.element() == to.element() && from.has_compatible_shape(to),
        "cannot turn {from} into {to}"
    );
    Ok(())
}

static EXTRACT: Syntax = Syntax {
    parse: |parser, state| {
        let tensor = parser.value_ref()?;
        let indices = parser.delimited("[", "]", |parser| parser.value_ref())?;
        state.attrs = parser.optional_attr_dict()?;
        let ty = parser.colon_type()?;
        state.operands.push(parser.resolve(tensor, ty)?);
        state.operands.extend(parser.resolve_all(&indices, &vec![Type::INDEX; indices.len()])?);
        state.results = Some(vec![ty.element()]);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let Extract { tensor, indices } = ir.view(op)?;
        printer.text(" ").value(tensor).text("[").values(&indices).text("]").attr_dict(op, &[]);
        write!(printer, " : {}", ir.ty(tensor));
        Some(())
    },
};
