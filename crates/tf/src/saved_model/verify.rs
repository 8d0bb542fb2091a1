//! The rules of a module with SavedModel semantics.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Attrs, Ir, Op, Result, Traits, Type, bail, ensure};

use super::{
    BOUND_INPUT, EXPORTED_NAMES, INDEX_PATH, INITIALIZER_TYPE, SEMANTICS, UNDER_CONSTRUCTION,
    bound_input, exported_names, has_semantics, is_exported,
};
use crate::data_type;

const PREFIX: &str = "tf_saved_model.";
const RESOURCE_NAME: &str = "tf.resource_name";

pub(super) fn global_tensor(ir: &Ir, op: Op) -> Result {
    let ty = ir.get::<Type>(op, "type").filter(|ty| ty.is_tensor()).ok_or("needs a tensor type")?;
    if let Some(value) = ir.attr(op, "value").and_then(Attr::ty) {
        ensure!(ty.has_compatible_shape(value), "is declared as {ty}, but holds a {value}");
    }
    ensure!(
        ir.flag(op, "is_mutable") || ty.is_static(),
        "is immutable, so its shape must be static"
    );
    Ok(())
}

pub(super) fn session_initializer(ir: &Ir, op: Op) -> Result {
    let mut later = std::iter::successors(ir.next(op), |&op| ir.next(op));
    if let Some(second) = later.find(|&other| ir.name(other) == ir.name(op)) {
        return Err(ir.error(second, "is the module's second"));
    }
    for name in ir.attr(op, "initializers").and_then(Attr::as_array).unwrap_or_default() {
        let function = name.as_symbol().and_then(|name| ir.lookup(op, name));
        let Some(function) = function.filter(|&function| ir.has(function, Traits::FUNCTION)) else {
            bail!("lists {name}, which is no function");
        };
        ensure!(ir.signature(function).1.is_empty(), "lists {name}, which has results");
        ensure!(
            exported_names(ir, function).len() == 1,
            "lists {name}, which needs exactly one exported name"
        );
    }
    Ok(())
}

fn own(attrs: &Attrs) -> impl Iterator<Item = (&'static str, &Attr)> {
    attrs.iter().filter(|(name, _)| name.starts_with(PREFIX))
}

pub(super) fn attrs(ir: &Ir, op: Op) -> Result {
    for (name, value) in own(ir.attrs(op)) {
        match name {
            SEMANTICS => {
                ensure!(ir.is(op, "builtin.module"), "is no module, so it cannot have '{name}'");
                module(ir, op)?;
            }
            UNDER_CONSTRUCTION => {}
            EXPORTED_NAMES => exported(ir, op, value)?,
            INITIALIZER_TYPE => {
                ensure!(ir.has(op, Traits::FUNCTION), "is no function, so it cannot have '{name}'");
                let is_known = matches!(value.as_str(), Some("restore_op" | "init_op"));
                ensure!(is_known, "has {value} as its '{name}', not \"restore_op\" or \"init_op\"");
            }
            _ => bail!("has the unknown attribute '{name}'"),
        }
    }
    let (inputs, results) = ir.signature(op);
    for (index, &ty) in inputs.iter().enumerate() {
        for (name, value) in own(ir.arg_attrs(op, index)) {
            if name == BOUND_INPUT { binding(ir, op, index, ty)? } else { index_path(name, value)? }
        }
    }
    let mut on_results = (0..results.len()).flat_map(|index| own(ir.result_attrs(op, index)));
    on_results.try_for_each(|(name, value)| index_path(name, value))
}

fn index_path(name: &str, value: &Attr) -> Result {
    ensure!(name == INDEX_PATH, "cannot have '{name}' on an argument or a result");
    let is_step = |step: &Attr| matches!(step, Attr::Str(_)) || step.ty() == Some(Type::I64);
    let is_path = value.as_array().is_some_and(|steps| steps.iter().all(is_step));
    ensure!(is_path, "has the index path {value}, which is not a list of strings and i64s");
    Ok(())
}

fn binding(ir: &Ir, function: Op, index: usize, ty: Type) -> Result {
    let Some(bound) = bound_input(ir, function, index) else {
        bail!("binds argument {index} to something that is not a symbol of the module");
    };
    let wanted = match ir.get::<Type>(bound, "type") {
        Some(content) => data_type::handle(content),
        None => Type::tensor(&[], Type::string()),
    };
    ensure!(ty == wanted, "has a bound input of type {ty} instead of {wanted}");
    Ok(())
}

fn exported(ir: &Ir, op: Op, names: &Attr) -> Result {
    let is_function = ir.has(op, Traits::FUNCTION);
    ensure!(is_function || ir.is(op, "tf_saved_model.global_tensor"), "cannot be exported");
    ensure!(names.get::<Vec<String>>().is_some(), "needs a list of strings as its exported names");
    let module = ir.parent(op).filter(|&module| has_semantics(ir, module));
    let module = module.ok_or("is exported from a module without 'tf_saved_model.semantics'")?;
    let is_finished = !ir.attrs(module).contains(UNDER_CONSTRUCTION);

    let (inputs, results) = ir.signature(op);
    let mut bound = FxHashSet::default();
    for attrs in (0..inputs.len()).map(|index| ir.arg_attrs(op, index)) {
        if let Some(symbol) = attrs.get(BOUND_INPUT) {
            ensure!(bound.insert(symbol) || !is_finished, "binds {symbol} twice");
        } else if attrs.contains(INDEX_PATH) {
            ensure!(bound.is_empty(), "has an argument with an index path after a bound input");
        } else {
            ensure!(
                attrs.contains(RESOURCE_NAME),
                "has an argument with no index path and no binding"
            );
            ensure!(
                !is_finished,
                "has '{RESOURCE_NAME}' in a module that is not under construction"
            );
        }
    }
    let has_path = |index| ir.result_attrs(op, index).contains(INDEX_PATH);
    ensure!((0..results.len()).all(has_path), "has a result without an index path");
    Ok(())
}

fn module(ir: &Ir, module: Op) -> Result {
    let mut names = FxHashSet::default();
    let mut initializer_types = FxHashSet::default();
    for op in ir.children(module) {
        if let Some(name) = exported_names(ir, op).into_iter().find(|&name| !names.insert(name)) {
            return Err(ir.error(op, format_args!("is exported as '{name}', like an earlier op")));
        }
        if let Some(kind) =
            ir.str_attr(op, INITIALIZER_TYPE).filter(|&kind| !initializer_types.insert(kind))
        {
            return Err(ir.error(op, format_args!("is a second initializer of type '{kind}'")));
        }
        if ir.has(op, Traits::FUNCTION) {
            visibility(ir, op).map_err(|error| error.or_at(ir, op))?;
        }
    }
    let may_hide_symbols = |op: Op| {
        ir.has(op, Traits::UNKNOWN)
            && ir.regions(op).len() == 1
            && ir.dialect(ir.dialect_name(op)).is_none()
    };
    ensure!(
        !ir.descendants(module).into_iter().any(may_hide_symbols),
        "holds an unknown op that may be a symbol table"
    );
    let initializer = super::session_initializer(ir, module);
    let starts_initializer = |op| Some(op) == initializer || ir.has(op, Traits::NAMES_SYMBOLS);
    for (user, name) in ir.symbol_uses(module).into_iter().filter(|it| !starts_initializer(it.0)) {
        if ir
            .lookup(user, name)
            .is_some_and(|op| ir.has(op, Traits::FUNCTION) && is_exported(ir, op))
        {
            return Err(ir.error(user, format_args!("refers to @{name}, which is exported")));
        }
    }
    Ok(())
}

fn visibility(ir: &Ir, function: Op) -> Result {
    if is_exported(ir, function) {
        ensure!(ir.is_public(function), "is exported, so it must be public");
        return Ok(());
    }
    ensure!(!ir.is_public(function), "is not exported, so it must be private");
    let mut args = (0..ir.signature(function).0.len()).map(|index| ir.arg_attrs(function, index));
    ensure!(
        args.all(|attrs| own(attrs).next().is_none()),
        "is not exported, so it cannot have '{PREFIX}' arguments"
    );
    Ok(())
}
