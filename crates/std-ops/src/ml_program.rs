//! Globals that outlive a call.

use crate::{func, syntax};
use tfmill_ir::display::Bare;
use tfmill_ir::{Attr, Attrs, Dialect, Ir, Op, Result, Traits, Type, Value, ensure, op};
use tfmill_text::{ResultNames, Syntax};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("ml_program") };

op! {
    OPS in DIALECT;

    "ml_program.global" Global() -> () {
        sym_name: String,
        sym_visibility: Option<String>,
        ty as "type": Type,
        is_mutable: Option<Attr>,
        value: Option<Attr>,
    }
    interfaces: &[&GLOBAL];

    "ml_program.func" Func() -> () {
        sym_name: String,
        function_type: Type,
        sym_visibility: Option<String>,
        arg_attrs: Option<Vec<Attrs>>,
        res_attrs: Option<Vec<Attrs>>,
    }
    regions: 1,
    traits: Traits::FUNCTION.and(Traits::ISOLATED),
    verify: func::verify_function,
    interfaces: &[&syntax::FUNCTION];

    "ml_program.return" Return(operands: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR.and(Traits::PURE),
    verify: func::verify_return,
    interfaces: &[&syntax::RETURN];

    "ml_program.global_load" GlobalLoad() -> (result) { global: Attr }
    traits: Traits::READ_ONLY,
    verify: |ir, op| target(ir, op, ir.result_type(op)).map(drop),
    interfaces: &[&LOAD, &ResultNames(|ir, op, _| loaded_name(ir, op))];

    "ml_program.global_store" GlobalStore(value) -> () { global: Attr }
    verify: |ir, op| {
        let global = target(ir, op, ir.operand_types(op).pop())?;
        ensure!(ir.flag(global, "is_mutable"), "writes a global that is not mutable");
        Ok(())
    },
    interfaces: &[&STORE];
}

fn target(ir: &Ir, access: Op, ty: Option<Type>) -> Result<Op> {
    let global = ir.resolve(access, "global").filter(|&op| ir.is(op, "ml_program.global"));
    let global = global.ok_or("names no global")?;
    ensure!(ir.get(global, "type") == ty, "does not have the type of its global");
    Ok(global)
}

fn loaded_name(ir: &Ir, load: Op) -> Option<String> {
    let name = ir.attr(load, "global")?.as_symbol()?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    (is_plain && name.starts_with(char::is_alphabetic)).then(|| name.into())
}

/// `private mutable @name(value) : type {attrs}`
static GLOBAL: Syntax = Syntax {
    parse: |parser, state| {
        let visibility = ["private", "public", "nested"].into_iter().find(|word| parser.eat(word));
        state.attrs.extend(visibility.map(|word| ("sym_visibility", word.into())));
        state.attrs.extend(parser.eat("mutable").then_some(("is_mutable", Attr::Unit)));
        state.attrs.set("sym_name", parser.symbol()?);
        if parser.eat("(") {
            state.attrs.set("value", parser.attr()?);
            parser.expect(")")?;
        }
        state.attrs.set("type", parser.colon_type()?);
        state.attrs.extend(parser.optional_attr_dict()?);
        Ok(())
    },
    print: |printer, op| {
        let global: Global = printer.ir.view(op)?;
        write!(printer, " {}", global.sym_visibility.as_deref().unwrap_or("public"));
        write!(
            printer.text(global.is_mutable.map_or("", |_| " mutable")),
            " @{}",
            Bare(&global.sym_name)
        );
        if let Some(value) = &global.value {
            printer.text("(").attr(value).text(")");
        }
        write!(printer, " : {}", global.ty)
            .attr_dict(op, &["sym_name", "sym_visibility", "type", "is_mutable", "value"]);
        Some(())
    },
};

/// `@name : type {attrs}`
static LOAD: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs.set("global", Attr::Symbol(parser.symbol()?));
        state.results = Some(vec![parser.colon_type()?]);
        state.attrs.extend(parser.optional_attr_dict()?);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        write!(printer, " {} : {}", ir.attr(op, "global")?, ir.result_type(op)?)
            .attr_dict(op, &["global"]);
        Some(())
    },
};

/// `@name = %value : type {attrs}`
static STORE: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs.set("global", Attr::Symbol(parser.symbol()?));
        parser.expect("=")?;
        state.operands = parser.typed_values()?;
        state.attrs.extend(parser.optional_attr_dict()?);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        write!(printer, " {} =", ir.attr(op, "global")?)
            .typed_values(ir.operands(op))
            .attr_dict(op, &["global"]);
        Some(())
    },
};
