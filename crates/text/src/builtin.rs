//! The custom forms of the builtin ops, which are defined below this crate.

use crate::{Parser, Printer, Syntax};
use tfmill_ir::{Op, OpDef, OpState, Result, display::Bare, display::List};

pub(crate) fn syntax_of(def: &OpDef) -> Option<&'static Syntax> {
    match def.name {
        "builtin.module" => Some(&Syntax { parse: parse_module, print: print_module }),
        "builtin.unrealized_conversion_cast" => {
            Some(&Syntax { parse: parse_cast, print: print_cast })
        }
        _ => def.interface(),
    }
}

fn parse_module(parser: &mut Parser, state: &mut OpState) -> Result {
    if parser.sees("@") {
        state.attrs.set("sym_name", parser.symbol()?);
    }
    state.attrs.extend(parser.keyword_attr_dict()?);
    state.regions.push(parser.region_with_block(&[])?.0);
    Ok(())
}

fn print_module(printer: &mut Printer, module: Op) -> Option<()> {
    if let Some(name) = printer.ir.symbol_name(module) {
        write!(printer, " @{}", Bare(name));
    }
    printer.keyword_attr_dict(module, &["sym_name"]);
    let region = *printer.ir.regions(module).first()?;
    printer.text(" ").region(region, false, true);
    Some(())
}

fn parse_cast(parser: &mut Parser, state: &mut OpState) -> Result {
    state.operands = parser.typed_values()?;
    parser.expect("to")?;
    state.results = Some(parser.types()?);
    state.attrs = parser.optional_attr_dict()?;
    Ok(())
}

fn print_cast(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    printer.typed_values(ir.operands(op));
    write!(printer, " to {}", List(&ir.result_types(op)));
    printer.attr_dict(op, &[]);
    Some(())
}
