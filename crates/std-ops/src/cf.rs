//! Branches between blocks.

use tfmill_ir::display::List;
use tfmill_ir::{Attr, Block, Dialect, Ir, Op, OpState, Result, Traits, Type, Value, ensure, op};
use tfmill_text::{Parser, Printer, Syntax};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("cf") };

op! {
    OPS in DIALECT;

    "cf.br" Branch(operands: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR,
    verify: |ir, op| verify_targets(ir, op, &[ir.operands(op)]),
    interfaces: &[&BRANCH];

    "cf.cond_br" CondBranch(condition, if_true: Vec<Value>, if_false: Vec<Value>) -> () {
        segments as "operandSegmentSizes": Attr,
    }
    traits: Traits::TERMINATOR,
    verify: |ir, op| {
        let branch: CondBranch = ir.view(op).ok_or("is malformed")?;
        verify_targets(ir, op, &[&branch.if_true, &branch.if_false])
    },
    interfaces: &[&COND_BRANCH];
}

fn verify_targets(ir: &Ir, op: Op, passed: &[&[Value]]) -> Result {
    ensure!(ir.successors(op).len() == passed.len(), "needs {} successors", passed.len());
    for (&target, values) in ir.successors(op).iter().zip(passed) {
        let (given, taken) = (ir.types(values), ir.types(ir.args(target)));
        ensure!(
            given == taken,
            "passes ({}) to a block that takes ({})",
            List(&given),
            List(&taken)
        );
    }
    Ok(())
}

/// Reads `^block(%values : types)` into `state`, and returns the number of values.
fn parse_target(parser: &mut Parser, state: &mut OpState) -> Result<i32> {
    state.successors.push(parser.successor()?);
    if !parser.eat("(") {
        return Ok(0);
    }
    let values = parser.typed_values()?;
    state.operands.extend(&values);
    parser.expect(")").map(|()| values.len() as i32)
}

fn print_target(printer: &mut Printer, target: Block, values: &[Value]) {
    let types = printer.ir.types(values);
    printer.text(" ").successor(target);
    if !values.is_empty() {
        write!(printer.text("(").values(values), " : {})", List(&types));
    }
}

static BRANCH: Syntax = Syntax {
    parse: |parser, state| parse_target(parser, state).map(drop),
    print: |printer, op| {
        let ir = printer.ir;
        print_target(printer, *ir.successors(op).first()?, ir.operands(op));
        Some(())
    },
};

static COND_BRANCH: Syntax = Syntax {
    parse: |parser, state| {
        let condition = parser.value_ref()?;
        state.operands.push(parser.resolve(condition, Type::BOOL)?);
        let mut segments = vec![1];
        for _ in 0..2 {
            parser.expect(",")?;
            segments.push(parse_target(parser, state)?);
        }
        state.attrs.set("operandSegmentSizes", Attr::dense_i32_array(segments));
        Ok(())
    },
    print: |printer, op| {
        let branch: CondBranch = printer.ir.view(op)?;
        let [if_true, if_false] = printer.ir.successors(op).try_into().ok()?;
        print_target(printer.text(" ").value(branch.condition).text(","), if_true, &branch.if_true);
        print_target(printer.text(","), if_false, &branch.if_false);
        Some(())
    },
};
