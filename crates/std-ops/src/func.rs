//! Functions, calls and returns.

use crate::syntax;
use tfmill_ir::display::List;
use tfmill_ir::{Attr, Attrs, Dialect, Ir, Op, Result, Traits, Type, Value, bail, ensure, op};
use tfmill_text::{ResultNames, Syntax};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("func") };

op! {
    OPS in DIALECT;

    "func.func" Func() -> () {
        sym_name: String,
        function_type: Type,
        sym_visibility: Option<String>,
        arg_attrs: Option<Vec<Attrs>>,
        res_attrs: Option<Vec<Attrs>>,
    }
    regions: 1,
    traits: Traits::FUNCTION.and(Traits::ISOLATED),
    verify: verify_function,
    interfaces: &[&syntax::FUNCTION];

    "func.return" Return(operands: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    verify: verify_return,
    interfaces: &[&syntax::RETURN];

    "func.call" Call(operands: Vec<Value>) -> (results: Vec<Value>) { callee: Attr }
    verify: verify_call,
    callee: |ir, op| ir.attr(op, "callee")?.as_symbol(),
    interfaces: &[&CALL];

    /// A function as a value.
    "func.constant" FunctionConstant() -> (function) { value: Attr }
    traits: Traits::PURE,
    interfaces: &[&FUNCTION_CONSTANT, &ResultNames(|_, _, _| Some("f".into()))];

    "func.call_indirect" CallIndirect(callee, operands: Vec<Value>) -> (results: Vec<Value>) {}
    interfaces: &[&CALL_INDIRECT];
}

pub fn verify_function(ir: &Ir, function: Op) -> Result {
    let Some((inputs, results)) =
        ir.get::<Type>(function, "function_type").and_then(Type::as_function)
    else {
        bail!("needs a function type");
    };
    for (list, count) in [("arg_attrs", inputs.len()), ("res_attrs", results.len())] {
        let Some(all) = ir.attr(function, list).and_then(Attr::as_array) else { continue };
        ensure!(all.len() == count, "has {} entries in '{list}' instead of {count}", all.len());
        for (name, _) in all.iter().filter_map(Attr::as_dict).flat_map(Attrs::iter) {
            ensure!(
                name.contains('.'),
                "has '{name}' on an argument or result, without a dialect prefix"
            );
        }
    }
    match ir.body(function) {
        None => ensure!(!ir.is_public(function), "has no body, so it must be private"),
        Some(body) => same_types("has arguments", &ir.types(ir.args(body)), inputs)?,
    }
    Ok(())
}

fn same_types(what: &str, actual: &[Type], declared: &[Type]) -> Result {
    ensure!(
        actual == declared,
        "{what} ({}), but the function declares ({})",
        List(actual),
        List(declared)
    );
    Ok(())
}

pub fn verify_return(ir: &Ir, op: Op) -> Result {
    let function = ir.parent(op).filter(|&parent| ir.has(parent, Traits::FUNCTION));
    let function = function.ok_or("must be directly inside a function")?;
    same_types("returns", &ir.operand_types(op), ir.signature(function).1)
}

fn verify_call(ir: &Ir, op: Op) -> Result {
    let (inputs, results) =
        ir.signature(ir.callee(op).ok_or("calls a function that does not exist")?);
    same_types("passes", &ir.operand_types(op), inputs)?;
    same_types("expects", &ir.result_types(op), results)
}

static CALL: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs.set("callee", Attr::Symbol(parser.symbol()?));
        let operands = parser.delimited("(", ")", |parser| parser.value_ref())?;
        state.attrs.extend(parser.optional_attr_dict()?);
        parser.operand_and_result_types(&operands, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        write!(printer, " {}(", ir.attr(op, "callee")?).values(ir.operands(op)).text(")");
        printer.attr_dict(op, &["callee"]).operand_and_result_types(op);
        Some(())
    },
};

static FUNCTION_CONSTANT: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs = parser.optional_attr_dict()?;
        state.attrs.set("value", Attr::Symbol(parser.symbol()?));
        state.results = Some(vec![parser.colon_type()?]);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        write!(
            printer.attr_dict(op, &["value"]),
            " {} : {}",
            ir.attr(op, "value")?,
            ir.result_type(op)?
        );
        Some(())
    },
};

static CALL_INDIRECT: Syntax = Syntax {
    parse: |parser, state| {
        let callee = parser.value_ref()?;
        let operands = parser.delimited("(", ")", |parser| parser.value_ref())?;
        state.attrs = parser.optional_attr_dict()?;
        parser.operand_and_result_types(&operands, state)?;
        let ty = Type::function(
            &parser.ir.types(&state.operands),
            state.results.as_deref().unwrap_or(&[]),
        );
        state.operands.insert(0, parser.resolve(callee, ty)?);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        let (&callee, operands) = ir.operands(op).split_first()?;
        printer.text(" ").value(callee).text("(").values(operands).text(")").attr_dict(op, &[]);
        write!(printer, " : {}", ir.ty(callee));
        Some(())
    },
};
