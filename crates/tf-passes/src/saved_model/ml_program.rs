//! Global tensors and variables become `ml_program` globals.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Position, Result, Type, intern};
use tfmill_rewrite::Pass;
use tfmill_tf::saved_model::bound_input;

use super::globals::global_tensors;
use crate::variables::handles::{self, Class};

pub static LOWER_GLOBALS: Pass = Pass::on_module(
    "tf-saved-model-lower-globals-to-mlprogram",
    "Turns global tensors, and their reads and writes, into ml_program ops",
    |ir, module, _| lower_globals(ir, module),
);

pub static LOWER_VARIABLE_OPS: Pass = Pass::on_module(
    "tf-saved-model-lower-variable-ops-to-mlprogram",
    "Turns the reads and writes of each variable into those of a global @vars.NAME",
    |ir, module, _| {
        lower_variable_ops(ir, module);
        Ok(())
    },
);

/// The reads and assignments of a class, which `ml_program` has ops for.
fn accesses(ir: &Ir, class: &Class) -> Vec<Op> {
    let users = class.readers.iter().chain(&class.writers).copied();
    users.filter(|&op| matches!(ir.name(op), "tf.ReadVariableOp" | "tf.AssignVariableOp")).collect()
}

fn global(name: &str, ty: Type, value: Option<Attr>, is_mutable: bool) -> OpState {
    let mut state = OpState::new("ml_program.global")
        .attr("sym_name", name)
        .attr("sym_visibility", "private")
        .attr("type", ty);
    state.attrs.extend(value.map(|value| ("value", value)));
    state.attrs.extend(is_mutable.then_some(("is_mutable", Attr::Unit)));
    state
}

/// Rewrites one access to the global `name`, which is of type `ty`.
fn lower_access(ir: &mut Ir, access: Op, name: &str, ty: Type) {
    let symbol = Attr::Symbol(intern(name));
    let (stored, wanted) = (ir.operand(access, 1), ir.result_type(access).unwrap_or(ty));
    let mut builder = Builder::before(ir, access);
    let load = OpState::new("ml_program.global_load").attr("global", symbol.clone()).result(ty);
    let mut value = stored.unwrap_or_else(|| builder.emit(load));
    if builder.ty(value) != wanted {
        value = builder.emit(OpState::of("tf.Cast", &[value]).result(wanted));
    }
    if stored.is_some() {
        builder.build(OpState::of("ml_program.global_store", &[value]).attr("global", symbol));
    }
    ir.replace(access, &[value]);
}

fn lower_globals(ir: &mut Ir, module: Op) -> Result {
    let mut lowered = Vec::new();
    for class in handles::classes(ir, module) {
        let (accesses, source) = (accesses(ir, &class), class.source());
        let Some(tensor) = source.filter(|&op| ir.is(op, "tf_saved_model.global_tensor")) else {
            let Some(function) = accesses.first().and_then(|&op| ir.enclosing_function(op)) else {
                continue;
            };
            return Err(match source {
                Some(maker) => {
                    ir.error(maker, "makes a handle that is not that of a global tensor")
                }
                None => ir.error(
                    function,
                    "uses a handle that does not come from exactly one global tensor",
                ),
            });
        };
        if let Some(&other) =
            class.readers.iter().chain(&class.writers).find(|op| !accesses.contains(op))
        {
            return Err(
                ir.error(other, "uses a global tensor in a way that ml_program has no op for")
            );
        }
        let (name, ty) = declaration(ir, tensor)?;
        accesses.into_iter().for_each(|access| lower_access(ir, access, &name, ty));
        lowered.extend(class.values);
    }
    handles::remove(ir, &lowered)?;
    for tensor in global_tensors(ir, module) {
        let is_bound = |&function: &Op| {
            (0..ir.signature(function).0.len())
                .any(|index| bound_input(ir, function, index) == Some(tensor))
        };
        if ir.functions(module).iter().any(is_bound) {
            continue;
        }
        let (name, ty) = declaration(ir, tensor)?;
        let state =
            global(&name, ty, ir.attr(tensor, "value").cloned(), ir.flag(tensor, "is_mutable"));
        let replacement = ir.create(state, ir.loc(tensor).clone());
        let place = ir.next(tensor).map(Position::Before).or(ir.block(tensor).map(Position::End));
        ir.erase(tensor);
        place.into_iter().for_each(|place| ir.place(replacement, place));
    }
    Ok(())
}

fn declaration(ir: &Ir, tensor: Op) -> Result<(String, Type)> {
    ir.get(tensor, "sym_name")
        .zip(ir.get(tensor, "type"))
        .ok_or_else(|| ir.error(tensor, "is malformed"))
}

#[derive(Default)]
struct Variable {
    ty: Option<Type>,
    value: Option<Attr>,
    accesses: Vec<Op>,
}

/// A variable and a global tensor of the same name are one.
fn lower_variable_ops(ir: &mut Ir, module: Op) -> Option<()> {
    let (mut names, mut variables) = (Vec::new(), FxHashMap::<String, Variable>::default());
    for class in handles::classes(ir, module) {
        let Some(source) = class.source() else { continue };
        let Some(name) = ir.str_attr(source, "shared_name").or(ir.symbol_name(source)) else {
            continue;
        };
        let tensor =
            ir.lookup(module, name).filter(|&op| ir.is(op, "tf_saved_model.global_tensor"));
        let held =
            class.values.iter().filter_map(|&handle| ir.ty(handle).params().first().copied());
        let held = held.reduce(|known, other| known.refine(other).unwrap_or(known));
        let variable = variables.entry(name.into()).or_insert_with(|| {
            names.push(name.to_string());
            Variable::default()
        });
        variable.ty = tensor.and_then(|op| ir.get(op, "type")).or(variable.ty).or(held);
        variable.value = tensor.and_then(|op| ir.attr(op, "value").cloned());
        variable.accesses.extend(accesses(ir, &class));
    }
    for name in names.iter().rev() {
        let Variable { ty: Some(ty), value, accesses } = variables.remove(name)? else { continue };

        let is_mutable = accesses.iter().any(|&op| ir.is(op, "tf.AssignVariableOp"));
        let name = ir.unique_symbol_name(module, &format!("vars.{name}"));
        let body = ir.body(module)?;
        Builder::at_start(ir, body).build(global(
            name,
            ty,
            value.or_else(|| handles::zeros(ty)),
            is_mutable,
        ));
        accesses.into_iter().for_each(|access| lower_access(ir, access, name, ty));
    }
    Some(())
}
