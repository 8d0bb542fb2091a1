//! The form of most ops: `%a, %b, dims = [0, 1] {attrs} : types`.

use super::*;
use crate::attrs::{as_keyword, enum_attr, int_list};
use crate::spec::{self, Kind};
use tfmill_ir::require;

pub(super) static KEYED: Syntax = Syntax { parse, print };

fn parse(parser: &mut Parser, state: &mut OpState) -> Result {
    let operands = parser.value_refs()?;
    let specs = spec::lookup(state.name).map_or(&[][..], |spec| &spec.attrs);
    let mut follows = operands.is_empty() && !parser.sees(":") && !parser.sees("{");
    while std::mem::take(&mut follows) || parser.eat(",") {
        let keyword = parser.word()?;
        let Some(attr) = specs.iter().find(|attr| attr.keyword == Some(keyword)) else {
            return Err(parser.error(format!("{} takes no '{keyword}'", state.name)));
        };
        parser.expect("=")?;
        let value = match attr.kind {
            Kind::Int => parser.integer::<i64>()?.into(),
            Kind::Ints => int_list(dialect_of(state), &parse_ints(parser)?),
            Kind::Enum(kind) => enum_attr(dialect_of(state), kind, parser.word()?),
            Kind::String => Attr::Str(parser.string()?.into()),
            _ => parser.attr()?,
        };
        state.attrs.set(attr.name, value);
    }
    parse_tail(parser, &operands, state)
}

fn print(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let spec = spec::lookup(ir.name(op))?;
    let mut spelled = Vec::new();
    print_operands(printer, op);
    for (attr, keyword) in spec.attrs.iter().filter_map(|attr| Some((attr, attr.keyword?))) {
        require!(ir.dialect_name(op) != "mhlo");
        let Some(value) = ir.attr(op, attr.name) else { continue };
        let text = match attr.kind {
            Kind::Int => value.get::<i64>()?.to_string(),
            Kind::Ints => show_ints(value)?,
            Kind::Enum(_) => format!(" {}", as_keyword(value)?),
            _ => value.to_string(),
        };
        let comma = if ir.operands(op).is_empty() && spelled.is_empty() { "" } else { "," };
        write!(printer, "{comma} {keyword} = {text}");
        spelled.push(attr.name);
    }
    let tail = if spec.form == "same" { print_short_tail } else { print_tail };
    tail(printer, op, &spelled)
}
