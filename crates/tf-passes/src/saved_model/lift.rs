//! Variables become global tensors, which exported functions take as bound inputs.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Name, Op, OpState, Result, Type};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tf::data_type::handle;
use tfmill_tf::saved_model::{BOUND_INPUT, INITIALIZER_TYPE, initializers, is_exported};

pub(super) static LIFT_VARIABLES: Pass = Pass::on_module(
    "tf-saved-model-lift-variables",
    "Turns the variables that the restore_op initializer assigns into global tensors",
    |ir, module, _| lift_variables(ir, module, |_| None),
);

const RESOURCE_NAME: &str = "tf.resource_name";

/// The symbol of each variable's global tensor, and the type of its handle.
type Globals = FxHashMap<String, (Name, Type)>;

/// `fallback` gives a value to an argument that names a variable which is not restored.
pub fn lift_variables(ir: &mut Ir, module: Op, fallback: fn(Type) -> Option<Attr>) -> Result {
    let mut globals = Globals::default();
    let restores =
        |ir: &Ir, function| ir.str_attr(function, INITIALIZER_TYPE) == Some("restore_op");
    for function in initializers(ir, module)
        .into_iter()
        .filter(|&function| restores(ir, function))
        .collect::<Vec<_>>()
    {
        for assign in ir.find_all(function, "tf.AssignVariableOp") {
            lift_assigned(ir, assign, &mut globals);
        }
        erase_dead_ops(ir, function);
    }
    for function in ir.functions(module) {
        for (index, arg) in ir.function_args(function).to_vec().into_iter().enumerate() {
            let mut attrs = ir.arg_attrs(function, index).clone();
            let Some(name) = attrs.remove(RESOURCE_NAME).and_then(|name| name.get::<String>())
            else {
                continue;
            };
            if !globals.contains_key(&name) {
                let held = ir.ty(arg).params().first().copied();
                let value = held.and_then(|held| Some((held, fallback(held)?)));
                let (held, value) =
                    value.ok_or_else(|| format!("has no value for the variable '{name}'"))?;
                declare(ir, function, &name, held, value, &mut globals);
            }
            let (symbol, ty) = globals[&name];
            ir.set_type(arg, ty);
            ir.set_arg_attrs(function, index, attrs.with(BOUND_INPUT, Attr::Symbol(symbol)));
        }
        bind_handles(ir, function, &globals)?;
    }
    Ok(())
}

fn lift_assigned(ir: &mut Ir, assign: Op, globals: &mut Globals) -> Option<()> {
    let [variable, value] = ir.inputs(assign)?;
    let name: String = ir.get(ir.defined_by(variable, "tf.VarHandleOp")?, "shared_name")?;
    let (held, value) = (*ir.ty(variable).params().first()?, ir.constant_attr(value)?.clone());
    tfmill_ir::require!(!globals.contains_key(&name));
    declare(ir, ir.enclosing_function(assign)?, &name, held, value, globals);
    ir.erase(assign);
    Some(())
}

fn declare(ir: &mut Ir, before: Op, name: &str, held: Type, value: Attr, globals: &mut Globals) {
    let symbol = ir.unique_symbol_name(before, name);
    let state = OpState::new("tf_saved_model.global_tensor")
        .attr("sym_name", symbol)
        .attr("is_mutable", Attr::Unit);
    Builder::before(ir, before).build(state.attr("type", held).attr("value", value));
    globals.insert(name.into(), (symbol, handle(held)));
}

/// Replaces the ops of `function` that make the handle of a lifted variable.
fn bind_handles(ir: &mut Ir, function: Op, globals: &Globals) -> Result {
    let Some(body) = ir.body(function) else { return Ok(()) };
    let mut attrs: Vec<_> =
        (0..ir.args(body).len()).map(|index| ir.arg_attrs(function, index).clone()).collect();
    let bound = attrs
        .iter()
        .zip(ir.args(body))
        .filter_map(|(attrs, &arg)| Some((attrs.get(BOUND_INPUT)?.as_symbol()?, arg)));
    let mut bound: FxHashMap<_, _> = bound.collect();
    for op in ir.find_all(function, "tf.VarHandleOp") {
        let Some(&(symbol, ty)) = ir.str_attr(op, "shared_name").and_then(|name| globals.get(name))
        else {
            continue;
        };
        if !is_exported(ir, function) {
            return Err(ir.error(
                op,
                "names a restored variable in a function that cannot have bound inputs",
            ));
        }
        let arg = *bound.entry(symbol).or_insert_with(|| {
            attrs.push(tfmill_ir::Attrs::new().with(BOUND_INPUT, Attr::Symbol(symbol)));
            ir.add_arg(body, ty)
        });
        match ir.parent(op).filter(|&island| tfmill_tf::executor::wrapped(ir, island).is_some()) {
            Some(island) => {
                ir.replace_uses(ir.results(island)[0], arg);
                tfmill_tf::executor::erase_with_edges(ir, island);
            }
            None => ir.replace(op, &[arg]),
        }
    }
    if attrs.iter().any(|attrs| !attrs.is_empty()) {
        ir.set_attr(function, "arg_attrs", attrs);
    }
    ir.sync_signature(function);
    Ok(())
}
