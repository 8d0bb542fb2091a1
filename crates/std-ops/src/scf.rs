//! Structured branches and loops on plain Booleans.

use crate::syntax::RETURN;
use tfmill_ir::display::List;
use tfmill_ir::{Dialect, Ir, Op, OpState, Result, Traits, Type, Value, ensure, op};
use tfmill_text::{Argument, Parser, Printer, Syntax};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("scf") };

op! {
    OPS in DIALECT;

    /// The second region may be empty if there are no results.
    "scf.if" If(condition) -> (results: Vec<Value>) {}
    regions: 2,
    traits: Traits::RECURSIVE_EFFECTS,
    verify_regions: verify_if,
    interfaces: &[&IF];

    /// The first region ends in a condition, whose values go to the second region or the results.
    "scf.while" While(inits: Vec<Value>) -> (results: Vec<Value>) {}
    regions: 2,
    traits: Traits::RECURSIVE_EFFECTS,
    verify_regions: verify_while,
    interfaces: &[&WHILE];

    "scf.condition" Condition(condition, args: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    interfaces: &[&CONDITION];

    "scf.yield" Yield(results: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    interfaces: &[&RETURN];
}

fn same_types(ir: &Ir, given: &[Value], taken: &[Value]) -> Result {
    let (given, taken) = (ir.types(given), ir.types(taken));
    ensure!(given == taken, "passes ({}) where ({}) is taken", List(&given), List(&taken));
    Ok(())
}

fn verify_if(ir: &Ir, op: Op) -> Result {
    ensure!(ir.body(op).is_some(), "needs a first branch");
    let yielded = |index| ir.region_body(op, index).map_or(&[][..], |block| ir.yielded(block));
    (0..2).try_for_each(|index| same_types(ir, yielded(index), ir.results(op)))
}

fn verify_while(ir: &Ir, op: Op) -> Result {
    let (before, after) = ir.body(op).zip(ir.region_body(op, 1)).ok_or("needs two blocks")?;
    let condition = ir.last(before).and_then(|last| ir.view::<Condition>(last));
    let passed = condition.ok_or("needs its first region to end in 'scf.condition'")?.args;
    same_types(ir, ir.operands(op), ir.args(before))?;
    same_types(ir, ir.yielded(after), ir.args(before))?;
    same_types(ir, &passed, ir.args(after))?;
    same_types(ir, &passed, ir.results(op))
}

fn parse_condition(parser: &mut Parser, state: &mut OpState) -> Result {
    let condition = parser.value_ref()?;
    state.operands.push(parser.resolve(condition, Type::BOOL)?);
    Ok(())
}

/// `%condition -> (types) { ... } else { ... } {attrs}`
static IF: Syntax = Syntax {
    parse: |parser, state| {
        parse_condition(parser, state)?;
        state.results = Some(match parser.eat("->") {
            true if parser.sees("(") => parser.delimited("(", ")", Parser::ty)?,
            true => vec![parser.ty()?],
            false => Vec::new(),
        });
        for is_required in [true, false] {
            state.regions.push(if is_required || parser.eat("else") {
                let (region, block) = parser.region_with_block(&[])?;
                parser.ensure_terminator(block, "scf.yield");
                region
            } else {
                parser.ir.new_region()
            });
        }
        state.attrs = parser.optional_attr_dict()?;
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let ([then, otherwise], results) = (ir.regions(op).try_into().ok()?, ir.result_types(op));
        printer.text(" ").values(ir.operands(op));
        if !results.is_empty() {
            write!(printer, " -> ({})", List(&results));
        }
        printer.text(" ").region(then, false, !results.is_empty());
        if ir.entry(otherwise).is_some() {
            printer.text(" else ").region(otherwise, false, !results.is_empty());
        }
        printer.attr_dict(op, &[]);
        Some(())
    },
};

/// `(%arg = %init) : (types) -> types { ... } do { ... } attributes {...}`
static WHILE: Syntax = Syntax { parse: parse_while, print: print_while };

fn parse_while(parser: &mut Parser, state: &mut OpState) -> Result {
    let mut pairs = Vec::new();
    if parser.sees("(") {
        pairs = parser.delimited("(", ")", |parser| {
            let name = parser.value_ref()?;
            parser.expect("=")?;
            Ok((name, parser.value_ref()?))
        })?;
    }
    let (names, inits): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    parser.operand_and_result_types(&inits, state)?;
    let typed = names.into_iter().zip(parser.ir.types(&state.operands));
    let args: Vec<Argument> = typed.map(|(name, ty)| Argument { name, ty }).collect();
    state.regions.push(parser.region(&args)?);
    parser.expect("do")?;
    state.regions.push(parser.region(&[])?);
    state.attrs = parser.keyword_attr_dict()?;
    Ok(())
}

fn print_while(printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let ([before, after], args) = (ir.regions(op).try_into().ok()?, ir.args(ir.body(op)?));
    if !args.is_empty() {
        printer.text(" (").separated(args.iter().zip(ir.operands(op)), |printer, (&arg, &init)| {
            printer.value(arg).text(" = ").value(init);
        });
        printer.text(")");
    }
    printer.operand_and_result_types(op).text(" ").region(before, false, true);
    printer.text(" do ").region(after, true, true).keyword_attr_dict(op, &[]);
    Some(())
}

/// `(%condition) {attrs} %values : types`
static CONDITION: Syntax = Syntax {
    parse: |parser, state| {
        parser.expect("(")?;
        parse_condition(parser, state)?;
        parser.expect(")")?;
        state.attrs = parser.optional_attr_dict()?;
        state.operands.extend(parser.typed_values()?);
        Ok(())
    },
    print: |printer, op| {
        let Condition { condition, args } = printer.ir.view(op)?;
        printer.text("(").value(condition).text(")").attr_dict(op, &[]).typed_values(&args);
        Some(())
    },
};
