//! The ops of the `shape` dialect by which StableHLO with open sizes computes and constrains them.

use tfmill_ir::display::List;
use tfmill_ir::{Dialect, Op, OpState, Result, Traits, Type, Value, op};
use tfmill_std_ops::syntax::RETURN;
use tfmill_text::{Parser, Printer, ResultNames, Syntax};

pub static SHAPE: Dialect = Dialect { ops: &[OPS], ..Dialect::new("shape") };

op! {
    OPS in SHAPE;

    "shape.shape_of" ShapeOf(input) -> (sizes) {}
    traits: Traits::PURE,
    interfaces: &[&ARROW];

    "shape.to_extent_tensor" ToExtentTensor(input) -> (sizes) {}
    traits: Traits::PURE,
    interfaces: &[&ARROW];

    "shape.broadcast" Broadcast(shapes: Vec<Value>) -> (sizes) {}
    traits: Traits::PURE,
    interfaces: &[&ARROW];

    "shape.concat" Concat(front, back) -> (sizes) {}
    traits: Traits::PURE,
    interfaces: &[&ARROW];

    /// A negative index counts from the end.
    "shape.split_at" SplitAt(input, index) -> (head, tail) {}
    traits: Traits::PURE,
    interfaces: &[&ResultNames(|_, _, index| Some(["head", "tail"].get(index)?.to_string()))];

    "shape.cstr_broadcastable" AreBroadcastable(shapes: Vec<Value>) -> (witness) {}
    traits: Traits::READ_ONLY,
    interfaces: &[&CONSTRAINT];

    "shape.cstr_eq" AreEqual(shapes: Vec<Value>) -> (witness) {}
    traits: Traits::READ_ONLY,
    interfaces: &[&CONSTRAINT];

    "shape.assuming_all" AssumingAll(witnesses: Vec<Value>) -> (witness) {}
    traits: Traits::PURE,
    interfaces: &[&ALL];

    /// Its region may rely on the constraints behind the witness.
    "shape.assuming" Assuming(witness) -> (results: Vec<Value>) {}
    regions: 1,
    traits: Traits::RECURSIVE_EFFECTS,
    interfaces: &[&ASSUMING];

    "shape.assuming_yield" AssumingYield(results: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    interfaces: &[&RETURN];
}

/// The type of the proof that a constraint holds.
pub fn witness() -> Type {
    Type::dialect("shape.witness", &[])
}

/// `%a, %b {attrs} : type, type`
fn parse_operands(parser: &mut Parser, state: &mut OpState) -> Result {
    let operands = parser.value_refs()?;
    state.attrs = parser.optional_attr_dict()?;
    parser.expect(":")?;
    let types = parser.types()?;
    state.operands = parser.resolve_all(&operands, &types)?;
    Ok(())
}

fn print_operands(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    printer.text(" ").values(ir.operands(op)).attr_dict(op, &[]);
    write!(printer, " : {}", List(&ir.operand_types(op)));
    Some(())
}

static ARROW: Syntax = Syntax {
    parse: |parser, state| {
        parse_operands(parser, state)?;
        parser.expect("->")?;
        state.results = Some(vec![parser.ty()?]);
        Ok(())
    },
    print: |printer, op| {
        let result = printer.ir.result_type(op)?;
        print_operands(printer, op)?;
        write!(printer, " -> {result}");
        Some(())
    },
};

static CONSTRAINT: Syntax = Syntax {
    parse: |parser, state| {
        state.results = Some(vec![witness()]);
        parse_operands(parser, state)
    },
    print: print_operands,
};

/// `%a, %b {attrs}`
static ALL: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        state.operands = parser.resolve_all(&operands, &vec![witness(); operands.len()])?;
        state.attrs = parser.optional_attr_dict()?;
        state.results = Some(vec![witness()]);
        Ok(())
    },
    print: |printer, op| {
        let operands = printer.ir.operands(op);
        printer.text(" ").values(operands).attr_dict(op, &[]);
        Some(())
    },
};

/// `%witness -> (types) { ... } {attrs}`
static ASSUMING: Syntax = Syntax {
    parse: |parser, state| {
        let operand = parser.value_ref()?;
        state.operands.push(parser.resolve(operand, witness())?);
        state.results = Some(match parser.eat("->") {
            true if parser.sees("(") => parser.delimited("(", ")", Parser::ty)?,
            true => vec![parser.ty()?],
            false => Vec::new(),
        });
        let (region, block) = parser.region_with_block(&[])?;
        parser.ensure_terminator(block, "shape.assuming_yield");
        state.regions.push(region);
        state.attrs = parser.optional_attr_dict()?;
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let types = ir.result_types(op);
        printer.text(" ").values(ir.operands(op));
        if !types.is_empty() {
            write!(printer, " -> ({})", List(&types));
        }
        printer.text(" ").region(*ir.regions(op).first()?, false, !types.is_empty());
        printer.attr_dict(op, &[]);
        Some(())
    },
};
