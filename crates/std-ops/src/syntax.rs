//! Custom forms that several dialects share.

use tfmill_ir::display::{Bare, List};
use tfmill_ir::{Attr, Attrs, Op, OpState, Result, Type, require};
use tfmill_text::{Argument, Parser, Printer, Syntax};

/// `{attrs} %a, %b : type, type`: the form of terminators.
pub static RETURN: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs = parser.optional_attr_dict()?;
        state.operands = parser.typed_values()?;
        state.attrs.extend(parser.optional_attr_dict()?);
        Ok(())
    },
    print: |printer, op| {
        let operands = printer.ir.operands(op);
        printer.attr_dict(op, &[]).typed_values(operands);
        Some(())
    },
};

/// `%a, %b {attrs} : type`, where the operands and the result all have that type.
pub static SAME_TYPE: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        state.attrs = parser.optional_attr_dict()?;
        let ty = parser.colon_type()?;
        state.operands = parser.resolve_all(&operands, &vec![ty; operands.len()])?;
        state.results = Some(vec![ty]);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let ty = ir.result_type(op)?;
        require!(
            ir.results(op).len() == 1 && ir.operand_types(op).iter().all(|&other| other == ty)
        );
        write!(printer.text(" ").values(ir.operands(op)).attr_dict(op, &[]), " : {ty}");
        Some(())
    },
};

/// `%a {attrs} : type to type`
pub static CAST: Syntax = Syntax {
    parse: |parser, state| {
        let operand = parser.value_ref()?;
        state.attrs = parser.optional_attr_dict()?;
        let from = parser.colon_type()?;
        state.operands.push(parser.resolve(operand, from)?);
        parser.expect("to")?;
        state.results = Some(vec![parser.ty()?]);
        Ok(())
    },
    print: |printer, op| {
        let ([operand], to) = (printer.ir.inputs(op)?, printer.ir.result_type(op)?);
        let from = printer.ir.ty(operand);
        write!(printer.text(" ").value(operand).attr_dict(op, &[]), " : {from} to {to}");
        Some(())
    },
};

/// `private @name(%arg: type {attrs}) -> (type {attrs}) attributes {...} { body }`
pub static FUNCTION: Syntax = Syntax { parse: parse_function, print: print_function };

fn parse_function(parser: &mut Parser, state: &mut OpState) -> Result {
    if let Some(visibility) =
        ["private", "public", "nested"].into_iter().find(|word| parser.eat(word))
    {
        state.attrs.set("sym_visibility", visibility);
    }
    state.attrs.set("sym_name", parser.symbol()?);
    let mut args: Vec<Argument> = Vec::new();
    let inputs = parser.delimited("(", ")", |parser| {
        let named = if parser.sees("%") { Some(parser.argument()?) } else { None };
        args.extend(named);
        let port =
            (named.map_or_else(|| parser.ty(), |arg| Ok(arg.ty))?, parser.optional_attr_dict()?);
        parser.optional_loc()?;
        Ok(port)
    })?;
    let results = match parser.eat("->") {
        true if parser.sees("(") => {
            parser.delimited("(", ")", |parser| Ok((parser.ty()?, parser.optional_attr_dict()?)))?
        }
        true => vec![(parser.ty()?, Attrs::new())],
        false => Vec::new(),
    };
    let [inputs, results] = [("arg_attrs", inputs), ("res_attrs", results)].map(|(list, ports)| {
        let (types, attrs): (Vec<Type>, Vec<Attrs>) = ports.into_iter().unzip();
        if !attrs.iter().all(Attrs::is_empty) {
            state.attrs.set(list, attrs);
        }
        types
    });
    state.attrs.set("function_type", Type::function(&inputs, &results));
    state.attrs.extend(parser.keyword_attr_dict()?);
    let has_body = parser.sees("{") && !parser.sees("{-#");
    state.regions.push(if has_body {
        parser.region_with_block(&args)?.0
    } else {
        parser.ir.new_region()
    });
    Ok(())
}

fn print_function(printer: &mut Printer, function: Op) -> Option<()> {
    let ir = printer.ir;
    let (inputs, results) = ir.get::<Type>(function, "function_type")?.as_function()?;
    let (args, body) = (ir.function_args(function), ir.body(function));
    require!(body.is_none() || ir.types(args) == inputs);
    if let Some(visibility) = ir.attr(function, "sym_visibility").and_then(Attr::as_str) {
        write!(printer, " {visibility}");
    }
    write!(printer, " @{}(", Bare(ir.symbol_name(function)?));
    printer.separated(inputs.iter().enumerate(), |printer, (index, ty)| {
        match args.get(index) {
            Some(&arg) => printer.argument(arg),
            None => write!(printer, "{ty}"),
        };
        printer.enclosed_attrs(" ", ir.arg_attrs(function, index).clone(), "");
        if printer.options.locations && body.is_some() {
            write!(printer, " loc({})", ir.loc(function));
        }
    });
    printer.text(")");
    match results {
        [] => {}
        [result] if result.as_function().is_none() && ir.result_attrs(function, 0).is_empty() => {
            write!(printer, " -> {}", List(results));
        }
        _ => {
            printer.text(" -> (").separated(results.iter().enumerate(), |printer, (index, ty)| {
                write!(printer, "{ty}").enclosed_attrs(
                    " ",
                    ir.result_attrs(function, index).clone(),
                    "",
                );
            });
            printer.text(")");
        }
    }
    let spelled = ["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs"];
    printer.keyword_attr_dict(function, &spelled);
    if body.is_some() {
        printer.text(" ").region(ir.regions(function)[0], false, true);
    }
    Some(())
}
