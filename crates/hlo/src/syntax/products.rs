//! The forms of matrix products and convolutions.

use super::*;
use crate::attrs::{as_ints, as_keyword, bool_list, enum_attr, int_list, padding};
use crate::dimensions::{Convolution, Dot};
use tfmill_ir::require;

/// `%a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [...] : types`
pub(super) static DOT: Syntax = Syntax { parse: parse_dot, print: print_dot };

fn parse_dot(parser: &mut Parser, state: &mut OpState) -> Result {
    let (operands, dialect) = (parser.value_refs()?, dialect_of(state));
    let mut dot = Dot::default();
    let pair = |parser: &mut Parser| -> Result<_> {
        let lhs = parse_ints(parser)?;
        parser.expect("x")?;
        Ok((lhs, parse_ints(parser)?))
    };
    while parser.eat(",") {
        let keyword = parser.word()?;
        parser.expect("=")?;
        match keyword {
            "batching_dims" => {
                (dot.lhs_batching_dimensions, dot.rhs_batching_dimensions) = pair(parser)?;
            }
            "contracting_dims" => {
                (dot.lhs_contracting_dimensions, dot.rhs_contracting_dimensions) = pair(parser)?;
            }
            "precision" => {
                let level =
                    |parser: &mut Parser| Ok(enum_attr(dialect, "precision", parser.word()?));
                state.attrs.set("precision_config", parser.delimited("[", "]", level)?);
            }
            "algorithm" => {
                let fields = parser.delimited("<", ">", |parser| {
                    let name = parser.word()?;
                    parser.expect("=")?;
                    let value = parser.attr()?;
                    let value = value.get::<i64>().map_or(value.to_string(), |it| it.to_string());
                    Ok(format!("{name} = {value}"))
                })?;
                let text = format!("#{dialect}.dot_algorithm<{}>", List(&fields));
                state.attrs.set("algorithm", Attr::Opaque(text.into(), None));
            }
            _ => return Err(parser.error(format!("{} takes no '{keyword}'", state.name))),
        }
    }
    if state.name.ends_with("general") {
        state.attrs.set(Dot::ATTR, dot.attr(dialect));
    }
    parse_tail(parser, &operands, state)
}

fn print_dot(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    require!(ir.dialect_name(op) != "mhlo" && ir.attr(op, "algorithm").is_none());
    print_operands(printer, op);
    if let Some(dot) = Dot::of(ir, op) {
        let (lhs, rhs) = (&dot.lhs_batching_dimensions, &dot.rhs_batching_dimensions);
        if !lhs.is_empty() {
            write!(printer, ", batching_dims = [{}] x [{}]", List(lhs), List(rhs));
        }
        let (lhs, rhs) = (&dot.lhs_contracting_dimensions, &dot.rhs_contracting_dimensions);
        write!(printer, ", contracting_dims = [{}] x [{}]", List(lhs), List(rhs));
    }
    if let Some(levels) = ir.attr(op, "precision_config") {
        let levels: Option<Vec<&str>> = levels.as_array()?.iter().map(as_keyword).collect();
        write!(printer, ", precision = [{}]", List(&levels?));
    }
    print_tail(printer, op, &[Dot::ATTR, "precision_config"])
}

/// `(%a, %b) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2]} {attrs} : types`
pub(super) static CONVOLUTION: Syntax =
    Syntax { parse: parse_convolution, print: print_convolution };

const WINDOW: [(Name, Name); 5] = [
    ("stride", "window_strides"),
    ("pad", "padding"),
    ("lhs_dilate", "lhs_dilation"),
    ("rhs_dilate", "rhs_dilation"),
    ("reverse", "window_reversal"),
];

fn parse_convolution(parser: &mut Parser, state: &mut OpState) -> Result {
    let (operands, dialect) = (parser.delimited("(", ")", Parser::value_ref)?, dialect_of(state));
    parser.expect("dim_numbers")?;
    let mut labels = String::new();
    for before in ["=", "x", "->"] {
        parser.expect(before)?;
        let list = parser.delimited("[", "]", |parser| match parser.optional_word() {
            Some(letter) => Ok(letter.to_string()),
            None => Ok(parser.integer::<i64>()?.to_string()),
        })?;
        labels += &format!("[{}]", List(&list));
    }
    let layout = Convolution::parse(&labels).ok_or("has axes that are missing or named twice")?;
    state.attrs.set(Convolution::ATTR, layout.attr(dialect));
    [",", "window", "="].into_iter().try_for_each(|token| parser.expect(token))?;
    let window = parser.delimited("{", "}", |parser| window_entry(parser, dialect))?;
    state.attrs.extend(window);
    parse_tail(parser, &operands, state)
}

fn window_entry(parser: &mut Parser, dialect: &str) -> Result<(Name, Attr)> {
    let keyword = parser.word()?;
    let Some(&(_, name)) = WINDOW.iter().find(|entry| entry.0 == keyword) else {
        return Err(parser.error(format!("a window has no '{keyword}'")));
    };
    parser.expect("=")?;
    let value = match keyword {
        "pad" => padding(&parser.delimited("[", "]", |parser| match parse_ints(parser)?[..] {
            [low, high] => Ok((low, high)),
            _ => Err(parser.error("padding comes in pairs")),
        })?),
        "reverse" => bool_list(dialect, &as_ints(&parser.attr()?).ok_or("expected booleans")?),
        _ => int_list(dialect, &parse_ints(parser)?),
    };
    Ok((name, value))
}

fn print_convolution(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let mut entries = Vec::new();
    for (keyword, name) in WINDOW {
        let Some(attr) = ir.attr(op, name) else { continue };
        let list = as_ints(attr)?;
        let items: Vec<String> = match keyword {
            "pad" => list.chunks(2).map(|pair| format!("[{}]", List(pair))).collect(),
            "reverse" => list.iter().map(|&flag| (flag != 0).to_string()).collect(),
            _ => list.iter().map(i64::to_string).collect(),
        };
        entries.push(format!("{keyword} = [{}]", List(&items)));
    }
    printer.text("(").values(ir.operands(op));
    write!(
        printer,
        ") dim_numbers = {}, window = {{{}}}",
        Convolution::of(ir, op)?,
        List(&entries)
    );
    print_tail(printer, op, &[&WINDOW.map(|entry| entry.1)[..], &[Convolution::ATTR]].concat())
}
