//! The op of the `shape` dialect by which StableHLO with open sizes asks for them.

use tfmill_ir::{Dialect, Traits, op};
use tfmill_text::Syntax;

pub static SHAPE: Dialect = Dialect { ops: &[OPS], ..Dialect::new("shape") };

op! {
    OPS in SHAPE;

    "shape.shape_of" ShapeOf(input) -> (sizes) {}
    traits: Traits::PURE,
    interfaces: &[&SHAPE_OF];
}

static SHAPE_OF: Syntax = Syntax {
    parse: |parser, state| {
        let input = parser.value_ref()?;
        state.attrs = parser.optional_attr_dict()?;
        let ty = parser.colon_type()?;
        state.operands.push(parser.resolve(input, ty)?);
        parser.expect("->")?;
        state.results = Some(vec![parser.ty()?]);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let ShapeOf { input } = ir.view(op)?;
        let result = ir.result_type(op)?;
        printer.text(" ").value(input).attr_dict(op, &[]);
        write!(printer, " : {} -> {result}", ir.ty(input));
        Some(())
    },
};
