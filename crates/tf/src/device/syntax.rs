//! The custom forms of `tf_device` ops.

use super::Replicate;
use tfmill_ir::{Attr, Bytes, Name, Op, OpState, Result, ensure, require};
use tfmill_text::{Parser, Printer, Syntax};

/// `([%a, %b] as %replicated: type, %c as %packed: type) {attrs} { body }`
pub(super) static REPLICATE: Syntax = Syntax { parse: parse_replicate, print: print_replicate };

/// Bounds the results that a few characters of text can ask for.
const MOST_RESULTS: usize = 1 << 24;

fn parse_replicate(parser: &mut Parser, state: &mut OpState) -> Result {
    let mut groups = Vec::new();
    if parser.sees("(") {
        groups = parser.delimited("(", ")", |parser| {
            let is_packed = !parser.sees("[");
            let inputs = match is_packed {
                true => vec![parser.value_ref()?],
                false => parser.delimited("[", "]", Parser::value_ref)?,
            };
            parser.expect("as")?;
            let arg = parser.argument()?;
            Ok((is_packed, parser.resolve_all(&inputs, &vec![arg.ty; inputs.len()])?, arg))
        })?;
    }
    groups.sort_by_key(|&(is_packed, ..)| is_packed);
    state.attrs = parser.optional_attr_dict()?;
    let n = state.attrs.get("n").and_then(Attr::get::<usize>);
    let n = n.ok_or("'tf_device.replicate' needs the number of replicas, 'n'")?;
    let mut segments = [0, 0];
    for (is_packed, inputs, _) in &groups {
        ensure!(*is_packed || inputs.len() == n, "a replicated input needs {n} values");
        segments[usize::from(*is_packed)] += inputs.len() as i32;
        state.operands.extend(inputs);
    }
    state.attrs.set("operandSegmentSizes", Attr::dense_i32_array(segments));

    let args: Vec<_> = groups.iter().map(|&(.., arg)| arg).collect();
    let (region, body) = parser.region_with_block(&args)?;
    ensure!(parser.ir.blocks(region).len() == 1, "'tf_device.replicate' needs one block");
    parser.ensure_terminator(body, "tf_device.return");
    let returns = parser.ir.last(body).is_some_and(|last| parser.ir.is(last, "tf_device.return"));
    ensure!(returns, "'tf_device.replicate' must end in 'tf_device.return'");
    let returned = parser.ir.types(parser.ir.yielded(body));
    ensure!(returned.len().saturating_mul(n) <= MOST_RESULTS, "{n} replicas are too many");
    state.results = Some(returned.into_iter().flat_map(|ty| vec![ty; n]).collect());
    state.regions.push(region);
    Ok(())
}

fn print_replicate(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let (view, args) = (ir.view::<Replicate>(op)?, ir.args(ir.body(op)?));
    require!(view.inputs().count() == args.len());
    let replicated = args.len() - view.packed_inputs.len();
    if !args.is_empty() {
        printer.text("(").separated(view.inputs().zip(args), |printer, (inputs, &arg)| {
            match ir.position(arg) < replicated {
                true => printer.text("[").values(inputs).text("]"),
                false => printer.values(inputs),
            };
            printer.text(" as ").argument(arg);
        });
        printer.text(")");
    }
    printer.attr_dict(op, &["operandSegmentSizes"]).text(" ").region(
        ir.regions(op)[0],
        false,
        true,
    );
    Some(())
}

/// `%value "key" "host" {attrs} : type`
pub(super) static SEND: Syntax = Syntax {
    parse: |parser, state| {
        let value = parser.value_ref()?;
        parse_strings(parser, state, &["key", "dst_host"])?;
        state.attrs.extend(parser.optional_attr_dict()?);
        let ty = parser.colon_type()?;
        state.operands.push(parser.resolve(value, ty)?);
        Ok(())
    },
    print: |printer, op| {
        let [value] = printer.ir.inputs(op)?;
        let (ty, spelled) = (printer.ir.ty(value), ["key", "dst_host"]);
        print_attrs(printer.text(" ").value(value), op, &spelled)?;
        write!(printer.attr_dict(op, &spelled), " : {ty}");
        Some(())
    },
};

/// `"key" "host" {attrs} : type`
pub(super) static RECEIVE: Syntax = Syntax {
    parse: |parser, state| {
        parse_strings(parser, state, &["key", "src_host"])?;
        state.attrs.extend(parser.optional_attr_dict()?);
        state.results = Some(vec![parser.colon_type()?]);
        Ok(())
    },
    print: |printer, op| {
        let (ty, spelled) = (printer.ir.result_type(op)?, ["key", "src_host"]);
        print_attrs(printer, op, &spelled)?;
        write!(printer.attr_dict(op, &spelled), " : {ty}");
        Some(())
    },
};

/// `"host" @callee(%args) {attrs} : (types) -> types`
pub(super) static REMOTE_RUN: Syntax = Syntax {
    parse: |parser, state| {
        parse_strings(parser, state, &["host"])?;
        state.attrs.set("callee", Attr::Symbol(parser.symbol()?));
        let operands = parser.delimited("(", ")", Parser::value_ref)?;
        state.attrs.extend(parser.optional_attr_dict()?);
        parser.operand_and_result_types(&operands, state)
    },
    print: |printer, op| {
        let (operands, spelled) = (printer.ir.operands(op), ["host", "callee"]);
        print_attrs(printer, op, &spelled)?;
        printer.text("(").values(operands).text(")").attr_dict(op, &spelled);
        printer.operand_and_result_types(op);
        Some(())
    },
};

fn parse_strings(parser: &mut Parser, state: &mut OpState, names: &[Name]) -> Result {
    for name in names {
        state.attrs.set(name, Bytes::from(parser.string()?));
    }
    Ok(())
}

fn print_attrs(printer: &mut Printer, op: Op, names: &[Name]) -> Option<()> {
    for name in names {
        let value = printer.ir.attr(op, name)?;
        printer.text(" ").attr(value);
    }
    Some(())
}
