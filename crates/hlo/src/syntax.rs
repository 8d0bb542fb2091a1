//! The custom forms, by the names that the tables of ops give them.

mod keyed;
mod products;
mod regions;
mod small;

use tfmill_ir::display::List;
use tfmill_ir::{Attr, Name, Op, OpState, Result};
use tfmill_text::{Parser, Printer, Syntax, ValueRef};

pub(crate) fn named(form: &str) -> Option<&'static Syntax> {
    Some(match form {
        "same" | "typed" => &keyed::KEYED,
        "arrow" => &small::ARROW,
        "compare" => &small::COMPARE,
        "complex" => &small::COMPLEX,
        "composite" => &small::COMPOSITE,
        "constant" => &small::CONSTANT,
        "convolution" => &products::CONVOLUTION,
        "custom_call" => &small::CUSTOM_CALL,
        "dot" => &products::DOT,
        "element" => &small::ELEMENT,
        "pairwise" => &small::PAIRWISE,
        "precision" => &small::PRECISION,
        "reduce" => &regions::REDUCE,
        "return" => &tfmill_std_ops::syntax::RETURN,
        "select" => &small::SELECT,
        "slice" => &small::SLICE,
        "top_k" => &small::TOP_K,
        "tuple" => &small::TUPLE,
        "while" => &regions::WHILE,
        _ => return None,
    })
}

fn dialect_of(state: &OpState) -> Name {
    state.name.split('.').next().unwrap_or(state.name)
}

/// `[1, 2]`
fn parse_ints(parser: &mut Parser) -> Result<Vec<i64>> {
    parser.delimited("[", "]", Parser::integer)
}

fn show_ints(attr: &Attr) -> Option<String> {
    Some(format!("[{}]", List(&crate::attrs::as_ints(attr)?)))
}

/// `{attrs} : (types) -> types`, or one type for all operands and the result.
fn parse_tail<'a>(
    parser: &mut Parser<'a>,
    operands: &[ValueRef<'a>],
    state: &mut OpState,
) -> Result {
    state.attrs.extend(parser.optional_attr_dict()?);
    let ty = parser.colon_type()?;
    let same = vec![ty; operands.len()];
    let (inputs, results) =
        ty.as_function().map_or((&same[..], std::slice::from_ref(&ty)), |it| it);
    state.operands = parser.resolve_all(operands, inputs)?;
    state.results = Some(results.to_vec());
    Ok(())
}

/// `{attrs} : (types) -> types`
fn print_tail(printer: &mut Printer, op: Op, elided: &[&str]) -> Option<()> {
    printer.attr_dict(op, elided).operand_and_result_types(op);
    Some(())
}

/// `{attrs} : type` if the operands and the result have one type, and else as [`print_tail`].
fn print_short_tail(printer: &mut Printer, op: Op, elided: &[&str]) -> Option<()> {
    let ty = printer.ir.result_type(op)?;
    if printer.ir.operand_types(op).iter().any(|&other| other != ty) {
        return print_tail(printer, op, elided);
    }
    write!(printer.attr_dict(op, elided), " : {ty}");
    Some(())
}

/// A space and the operands, if there are any.
fn print_operands<'p, 'a>(printer: &'p mut Printer<'a>, op: Op) -> &'p mut Printer<'a> {
    let operands = printer.ir.operands(op);
    printer.text(if operands.is_empty() { "" } else { " " }).values(operands)
}
