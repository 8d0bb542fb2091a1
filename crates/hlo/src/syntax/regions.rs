//! The forms of `reduce` and `while`.

use super::*;
use crate::attrs::int_list;
use tfmill_ir::{Builder, Ir, Region, Type, intern, require};
use tfmill_text::Argument;

/// `(%a init: %b) applies stablehlo.add across dimensions = [1] : types`, or with a `reducer`.
pub(super) static REDUCE: Syntax = Syntax { parse: parse_reduce, print: print_reduce };

fn parse_reduce(parser: &mut Parser, state: &mut OpState) -> Result {
    let pairs = parser.separated(|parser| {
        parser.expect("(")?;
        let input = parser.value_ref()?;
        ["init", ":"].into_iter().try_for_each(|token| parser.expect(token))?;
        let initial = parser.value_ref()?;
        parser.expect(")").map(|()| (input, initial))
    })?;
    let (inputs, initials): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let applied = if parser.eat("applies") { Some(intern(parser.word()?)) } else { None };
    ["across", "dimensions", "="].into_iter().try_for_each(|token| parser.expect(token))?;
    state.attrs.set("dimensions", int_list(dialect_of(state), &parse_ints(parser)?));
    parse_tail(parser, &[inputs, initials].concat(), state)?;
    let region = match applied {
        Some(name) => applying(parser, state, name),
        None => parse_reducer(parser)?,
    };
    state.regions.push(region);
    Ok(())
}

fn applying(parser: &mut Parser, state: &OpState, name: Name) -> Region {
    let element = state.operands.first().map_or(Type::NONE, |&it| parser.ir.element(it));
    let (scalar, loc) = (Type::tensor(&[], element), parser.op_loc());
    let (region, block) = parser.ir.new_body(&[scalar; 2]);
    let mut builder = Builder::at_end(parser.ir, block);
    builder.loc = loc;
    let result = builder.emit_as(scalar, OpState::of(name, builder.args(block)));
    builder.build(OpState::of(intern(&format!("{}.return", dialect_of(state))), &[result]));
    region
}

fn parse_reducer(parser: &mut Parser) -> Result<Region> {
    parser.expect("reducer")?;
    let (mut sums, mut items) = (Vec::new(), Vec::new());
    while parser.sees("(") {
        let pair = parser.delimited("(", ")", |parser| {
            parser.argument().and_then(|arg| parser.optional_loc().map(|_| arg))
        })?;
        let [sum, item] = pair[..] else { return Err(parser.error("arguments come in pairs")) };
        sums.push(sum);
        items.push(item);
    }
    parser.region(&[sums, items].concat())
}

/// The op that is all that the body does, if the short form can stand for the body.
fn applied(ir: &Ir, reduce: Op) -> Option<Name> {
    let (body, [input, _]) = (ir.body(reduce)?, ir.inputs(reduce)?);
    let inner = ir.first(body).filter(|&inner| ir.next(inner) == ir.last(body))?;
    require!(ir.operands(inner) == ir.args(body) && ir.yielded(body) == ir.results(inner));
    require!(ir.types(ir.args(body)) == [Type::tensor(&[], ir.element(input)); 2]);
    let commutes = ["add", "multiply", "maximum", "minimum", "and", "or", "xor"];
    require!(ir.attrs(inner).is_empty() && commutes.contains(&crate::mnemonic(ir, inner)));
    Some(ir.name(inner))
}

fn print_reduce(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let (operands, args) = (ir.operands(op), ir.args(ir.body(op)?));
    let count = operands.len() / 2;
    require!(count > 0 && operands.len() == 2 * count && args.len() == operands.len());
    printer.separated(0..count, |printer, index| {
        printer.text("(").value(operands[index]).text(" init: ");
        printer.value(operands[count + index]).text(")");
    });
    let applied = applied(ir, op);
    if let Some(name) = applied {
        write!(printer, " applies {name}");
    }
    write!(printer, " across dimensions = {}", show_ints(ir.attr(op, "dimensions")?)?);
    print_tail(printer, op, &["dimensions"])?;
    if applied.is_none() {
        printer.newline().text(" reducer");
        for index in 0..count {
            printer.text("(").argument(args[index]).text(", ");
            printer.argument(args[count + index]).text(") ");
        }
        printer.text(" ").region(ir.regions(op)[0], false, true);
    }
    Some(())
}

/// `(%arg = %initial) : types cond { ... } do { ... }`
pub(super) static WHILE: Syntax = Syntax { parse: parse_while, print: print_while };

fn parse_while(parser: &mut Parser, state: &mut OpState) -> Result {
    let pairs = parser.delimited("(", ")", |parser| {
        let name = parser.value_ref()?;
        parser.expect("=")?;
        Ok((name, parser.value_ref()?))
    })?;
    let (names, initials): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let types = if parser.eat(":") { parser.types()? } else { Vec::new() };
    state.operands = parser.resolve_all(&initials, &types)?;
    state.attrs = parser.keyword_attr_dict()?;
    let args: Vec<_> =
        names.into_iter().zip(&types).map(|(name, &ty)| Argument { name, ty }).collect();
    for keyword in ["cond", "do"] {
        parser.expect(keyword)?;
        state.regions.push(parser.region(&args)?);
    }
    state.results = Some(types);
    Ok(())
}

fn print_while(printer: &mut Printer, op: Op) -> Option<()> {
    let (ir, types) = (printer.ir, printer.ir.operand_types(op));
    let args = [ir.args(ir.region_body(op, 0)?), ir.args(ir.region_body(op, 1)?)];
    require!(ir.result_types(op) == types && args.iter().all(|args| ir.types(args) == types));
    // Sibling regions number their arguments alike, so one list names both.
    printer.text("(").separated(
        args[0].iter().zip(ir.operands(op)),
        |printer, (&arg, &initial)| {
            printer.value(arg).text(" = ").value(initial);
        },
    );
    printer.text(")");
    if !types.is_empty() {
        write!(printer, " : {}", List(&types));
    }
    printer.keyword_attr_dict(op, &[]).newline().text("cond ");
    printer.region(ir.regions(op)[0], false, true).text(" do ");
    printer.region(ir.regions(op)[1], false, true);
    Some(())
}
