//! The custom forms of the dialect's ops.

use tfmill_ir::{Op, OpState, Position, Result, View, require};
use tfmill_std_ops::syntax::SAME_TYPE;
use tfmill_text::{Parser, Printer, Syntax};

use crate::{Yield, control_type};

/// `%a, %b {attrs} : type` if all types are one, else `(%a, %b) <{attrs}> : (types) -> type`.
pub static SHORT: Syntax = Syntax { parse: parse_short, print: print_short };

fn parse_short(parser: &mut Parser, state: &mut OpState) -> Result {
    if !parser.sees("(") {
        return (SAME_TYPE.parse)(parser, state);
    }
    let operands = parser.delimited("(", ")", Parser::value_ref)?;
    state.attrs = parser.properties_and_attr_dict()?;
    parser.operand_and_result_types(&operands, state)
}

fn print_short(printer: &mut Printer, op: Op) -> Option<()> {
    (SAME_TYPE.print)(printer, op).or_else(|| {
        let operands = printer.ir.operands(op);
        printer.text("(").values(operands).text(")").properties(op).discardable_attrs(op);
        printer.operand_and_result_types(op);
        Some(())
    })
}

/// `(%tokens) controls "generic.op"(...) : ...`
pub static CONTROL_NODE: Syntax = Syntax { parse: parse_control_node, print: print_control_node };

fn parse_control_node(parser: &mut Parser, state: &mut OpState) -> Result {
    if parser.sees("(") {
        let tokens = parser.delimited("(", ")", Parser::value_ref)?;
        state.operands = parser.resolve_all(&tokens, &vec![control_type(); tokens.len()])?;
    }
    parser.expect("controls")?;
    let inner = parser.op()?;
    let ir = &mut *parser.ir;
    let (region, block) = ir.new_body(&[]);
    let (results, loc) = (ir.results(inner).to_vec(), ir.loc(inner).clone());
    let end = ir.create(OpState::of(Yield::NAME, &results), loc.clone());
    ir.place(inner, Position::End(block));
    ir.place(end, Position::End(block));
    state.results = Some([ir.types(&results), vec![control_type()]].concat());
    state.regions.push(region);
    parser.set_op_loc(loc);
    Ok(())
}

fn print_control_node(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    require!(ir.attrs(op).is_empty() && crate::verify::control_node(ir, op).is_ok());
    if !ir.operands(op).is_empty() {
        printer.text("(").values(ir.operands(op)).text(")");
    }
    printer.text(" controls ").generic_op(ir.children(op).next()?);
    Some(())
}
