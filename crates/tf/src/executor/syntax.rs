//! The custom forms of the `tf_executor` ops.

use tfmill_ir::display::Quoted;
use tfmill_ir::{Attr, Block, Diagnostic, Op, OpState, Result, Type, require};
use tfmill_text::{Parser, Printer, Syntax, ValueRef};

use super::{control, split_controls, token, wrap, wrapped};

pub(super) const PARALLEL_ITERATIONS: i64 = 10;

/// `{ nodes } {attrs}`
pub(super) static GRAPH: Syntax = Syntax {
    parse: |parser, state| {
        let (region, body) = parser.region_with_block(&[])?;
        end_with(parser, body, "tf_executor.fetch")?;
        state.results = Some(parser.ir.types(split_controls(parser.ir, parser.ir.yielded(body)).0));
        state.regions.push(region);
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        require!(ir.types(split_controls(ir, ir.yielded(ir.body(op)?)).0) == ir.result_types(op));
        printer.text(" ").region(ir.regions(op)[0], true, true).attr_dict(op, &[]);
        Some(())
    },
};

/// Adds the terminator if it was left out. The op's results come from it, so no other will do.
fn end_with(parser: &mut Parser, body: Block, terminator: &'static str) -> Result {
    parser.ensure_terminator(body, terminator);
    let fits = parser.ir.last(body).is_some_and(|last| parser.ir.is(last, terminator));
    let fault = || Diagnostic::from(format!("needs a body that ends in {terminator}"));
    if fits { Ok(()) } else { Err(Diagnostic { loc: parser.op_loc(), ..fault() }) }
}

/// `%a, %b : type, type {attrs}`
pub(super) static TERMINATOR: Syntax = Syntax {
    parse: |parser, state| {
        state.operands = parser.typed_values()?;
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let operands = printer.ir.operands(op);
        printer.typed_values(operands).attr_dict(op, &[]);
        Some(())
    },
};

/// `(%controls) { ops } {attrs}`, or `(%controls) wraps "op"(...)`.
pub(super) static ISLAND: Syntax = Syntax { parse: parse_island, print: print_island };

fn parse_island(parser: &mut Parser, state: &mut OpState) -> Result {
    state.operands = optional_controls(parser)?;
    let region = if parser.eat("wraps") {
        let op = parser.op()?;
        parser.set_op_loc(parser.ir.loc(op).clone());
        let island = wrap(parser.ir, op, &[]);
        parser.ir.take_region(parser.ir.regions(island)[0])
    } else {
        let (region, body) = parser.region_with_block(&[])?;
        parser.ensure_terminator(body, "tf_executor.yield");
        region
    };
    let yielded = parser.ir.entry(region).map_or(&[][..], |body| parser.ir.yielded(body));
    state.results = Some([parser.ir.types(yielded), vec![control()]].concat());
    state.regions.push(region);
    trailing_attrs(parser, state)
}

fn print_island(printer: &mut Printer, island: Op) -> Option<()> {
    let ir = printer.ir;
    let body = ir.body(island)?;
    require!([ir.types(ir.yielded(body)), vec![control()]].concat() == ir.result_types(island));
    if !ir.operands(island).is_empty() {
        printer.text("(").values(ir.operands(island)).text(")");
    }
    // The short form has room for one location only.
    let has_one_loc = ir.ops(body).all(|op| ir.loc(op) == ir.loc(island));
    match wrapped(ir, island).filter(|_| has_one_loc && ir.attrs(island).is_empty()) {
        Some(op) => printer.text(" wraps ").generic_op(op),
        None => printer.text(" ").region(ir.regions(island)[0], true, true).attr_dict(island, &[]),
    };
    Some(())
}

/// The types of a node's data operands and of its data results, given the one that is written.
type Implied = fn(Type) -> (Vec<Type>, Vec<Type>);

const FORWARDS: Implied = |ty| (vec![ty], vec![ty]);
const SWITCHES: Implied = |ty| (vec![ty, Type::tensor(&[], Type::BOOL)], vec![ty, ty]);
const MERGES: Implied = |ty| (vec![ty, ty], vec![ty, Type::tensor(&[], Type::I32)]);

/// `%operands : type {attrs}`
macro_rules! plain {
    ($implied:expr) => {
        Syntax {
            parse: |parser, state| {
                let operands = parser.value_refs()?;
                parse_types(parser, state, &operands, $implied)
            },
            print: |printer, op| {
                let operands = printer.ir.operands(op);
                print_types(printer.text(" ").values(operands), op, $implied, &[])
            },
        }
    };
}

pub(super) static FORWARDER: Syntax = plain!(FORWARDS);
pub(super) static SWITCH: Syntax = plain!(SWITCHES);
pub(super) static MERGE: Syntax = plain!(MERGES);

/// `: type {attrs}`, or a function type where one type does not imply the rest.
fn parse_types<'a>(
    parser: &mut Parser<'a>,
    state: &mut OpState,
    operands: &[ValueRef<'a>],
    implied: Implied,
) -> Result {
    let ty = parser.colon_type()?;
    let (mut inputs, results) = match ty.as_function() {
        Some((inputs, results)) => (inputs.to_vec(), results.to_vec()),
        None => (implied(ty).0, [implied(ty).1, vec![control()]].concat()),
    };
    inputs.resize(inputs.len().max(operands.len()), control());
    state.operands = parser.resolve_all(operands, &inputs)?;
    state.results = Some(results);
    trailing_attrs(parser, state)
}

fn print_types(printer: &mut Printer, op: Op, implied: Implied, elided: &[&str]) -> Option<()> {
    let ir = printer.ir;
    let data = |values| ir.types(split_controls(ir, values).0);
    let (inputs, ty) = (data(ir.operands(op)), ir.result_type(op)?);
    if implied(ty) == (inputs, data(ir.results(op))) {
        write!(printer, " : {ty}");
    } else {
        printer.operand_and_result_types(op);
    }
    printer.attr_dict(op, elided);
    Some(())
}

/// `%data frame "name" parallel_iterations 4 constant : type {attrs}`
pub(super) static ENTER: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        parser.expect("frame")?;
        state.attrs.set("frame_name", Attr::Str(parser.string()?.into()));
        let iterations =
            if parser.eat("parallel_iterations") { parser.integer()? } else { PARALLEL_ITERATIONS };
        state.attrs.set("parallel_iterations", iterations);
        state.attrs.set("is_constant", parser.eat("constant"));
        parse_types(parser, state, &operands, FORWARDS)
    },
    print: |printer, op| {
        let ir = printer.ir;
        let enter = ir.view::<super::Enter>(op)?;
        write!(
            printer.text(" ").values(ir.operands(op)),
            " frame {}",
            Quoted(enter.frame_name.as_bytes())
        );
        if enter.parallel_iterations != PARALLEL_ITERATIONS {
            write!(printer, " parallel_iterations {}", enter.parallel_iterations);
        }
        printer.text(if enter.is_constant { " constant" } else { "" });
        print_types(printer, op, FORWARDS, &["frame_name", "is_constant", "parallel_iterations"])
    },
};

/// `%data, %index of 3 (%controls) : type {attrs}`
pub(super) static SWITCH_N: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        parser.expect("of")?;
        let count = usize::from(parser.integer::<u16>()?);
        let controls = optional_controls(parser)?;
        let ty = parser.colon_type()?;
        state.operands = parser.resolve_all(&operands, &[ty, Type::tensor(&[], Type::I32)])?;
        state.operands.extend(controls);
        state.results = Some([vec![ty; count], vec![control()]].concat());
        state.attrs.set("num_outs", count);
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        let ((operands, controls), ty) = (split_controls(ir, ir.operands(op)), ir.result_type(op)?);
        let outputs = split_controls(ir, ir.results(op)).0;
        require!(outputs.iter().all(|&output| ir.ty(output) == ty));
        write!(printer.text(" ").values(operands), " of {}", outputs.len());
        if !controls.is_empty() {
            printer.text(" (").values(controls).text(")");
        }
        write!(printer, " : {ty}").attr_dict(op, &["num_outs"]);
        Some(())
    },
};

/// `: type {attrs}`
pub(super) static SOURCE: Syntax = Syntax {
    parse: |parser, state| {
        state.results = Some(vec![parser.colon_type()?, token(), control()]);
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let ty = printer.ir.result_type(op)?;
        write!(printer, " : {ty}").attr_dict(op, &[]);
        Some(())
    },
};

/// `[%token] %input, %controls : type {attrs}`
pub(super) static SINK: Syntax = Syntax {
    parse: |parser, state| {
        let mut operands = parser.delimited("[", "]", |parser| parser.value_ref())?;
        operands.extend(parser.value_refs()?);
        let mut types = vec![token(), parser.colon_type()?];
        types.resize(operands.len().max(2), control());
        state.operands = parser.resolve_all(&operands, &types)?;
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        let (&token, rest) = ir.operands(op).split_first()?;
        write!(
            printer.text("[").value(token).text("] ").values(rest),
            " : {}",
            ir.ty(*rest.first()?)
        );
        printer.attr_dict(op, &[]);
        Some(())
    },
};

/// `%controls {attrs}`
pub(super) static CONTROL_TRIGGER: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        state.operands = parser.resolve_all(&operands, &vec![control(); operands.len()])?;
        state.results = Some(vec![control()]);
        trailing_attrs(parser, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        // With nothing after the name, the results of the next op would read as operands.
        let is_bare = ir.operands(op).is_empty() && ir.attrs(op).is_empty();
        printer.text(if is_bare { " {}" } else { " " }).values(ir.operands(op)).attr_dict(op, &[]);
        Some(())
    },
};

fn optional_controls(parser: &mut Parser) -> Result<Vec<tfmill_ir::Value>> {
    if !parser.sees("(") {
        return Ok(Vec::new());
    }
    let controls = parser.delimited("(", ")", |parser| parser.value_ref())?;
    parser.resolve_all(&controls, &vec![control(); controls.len()])
}

fn trailing_attrs(parser: &mut Parser, state: &mut OpState) -> Result {
    state.attrs.extend(parser.optional_attr_dict()?);
    Ok(())
}
