//! A variable that only an initializer writes, with a constant, becomes that constant.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Diagnostic, Ir, Op, Origin, Result};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tf::saved_model::{initializers, session_initializer};

use tfmill_tf_flow::calls::{copy_function, symbol};

use super::handles::{self, Class};

pub static FREEZE_VARIABLES: Pass = Pass::on_module(
    "tf-freeze-variables",
    "Replaces each variable that only an initializer writes by its value",
    |ir, module, _| freeze_variables(ir, module, |_, _| None),
);

pub static PRUNE_INITIALIZERS: Pass = Pass::on_module(
    "tf-saved-model-prune-initializers",
    "Removes the resources that only initializers touch, and the initializers left with no work",
    |ir, module, _| prune_initializers(ir, module),
);

/// Each round separates the callers of functions one level further down.
const SPECIALIZATION_ROUNDS: usize = 8;

/// `fallback` gives the value of a variable that nothing writes.
pub fn freeze_variables(
    ir: &mut Ir,
    module: Op,
    fallback: fn(&Ir, &Class) -> Option<Attr>,
) -> Result {
    let mut classes = handles::classes(ir, module);
    for _ in 0..SPECIALIZATION_ROUNDS {
        if !specialize(ir, module, &classes) {
            break;
        }
        classes = handles::classes(ir, module);
    }
    let initializers = initializers(ir, module);
    let mut frozen = Vec::new();
    for class in &classes {
        let Some(variable) = class.source().filter(|&op| ir.is(op, "tf.VarHandleOp")) else {
            continue;
        };
        let value = match class.writers[..] {
            [] if class.readers.is_empty() => Attr::Unit,
            [] => fallback(ir, class).ok_or_else(|| never_written(ir, variable))?,
            [writer] => {
                let Some(value) = initial_value(ir, writer, &initializers) else { continue };
                ir.erase(writer);
                value
            }
            _ => continue,
        };
        let name = Some(ir.loc(variable).clone()).filter(|loc| loc.node_name().is_some());
        handles::freeze(ir, class, &value, name.as_ref());
        frozen.extend(&class.values);
    }
    handles::remove(ir, &frozen)?;
    initializers.into_iter().for_each(|function| erase_dead_ops(ir, function));
    Ok(())
}

fn never_written(ir: &Ir, variable: Op) -> Diagnostic {
    let message = "the variable is read but never given a value: convert a SavedModel with its \
                   checkpoint, or a frozen graph";
    Diagnostic::error(ir.loc(variable).clone(), message)
}

/// The constant that `writer` assigns, if it does so whenever the module is initialized.
fn initial_value(ir: &Ir, writer: Op, initializers: &[Op]) -> Option<Attr> {
    tfmill_ir::require!(
        ir.is(writer, "tf.AssignVariableOp") && initializers.contains(&ir.parent(writer)?)
    );
    let copied = |&value: &_| ir.operand(ir.defined_by(value, "tf.Identity")?, 0);
    let value = std::iter::successors(ir.operand(writer, 1), copied).last()?;
    ir.constant_attr(value).cloned()
}

/// Gives each caller its own copy of a function that is handed different resources.
fn specialize(ir: &mut Ir, module: Op, classes: &[Class]) -> bool {
    let mixed =
        classes.iter().filter(|class| class.sources.len() > 1).flat_map(|class| &class.values);
    let owner = |&value| {
        if let Origin::Argument(block, _) = ir.origin(value) { ir.block_owner(block) } else { None }
    };
    let shared: FxHashSet<Op> = mixed.filter_map(owner).collect();
    if shared.is_empty() {
        return false;
    }
    let (mut taken, mut changed) = (FxHashSet::default(), false);
    for (user, name) in ir.symbol_uses(module) {
        let Some(function) = ir.lookup(user, name).filter(|function| shared.contains(function))
        else {
            continue;
        };
        if !taken.insert(function) && !ir.contains(function, user) {
            let copy = copy_function(ir, function, name);
            let own = symbol(ir, copy).as_symbol().unwrap_or(name);
            ir.edit_attrs(user, |attrs| {
                *attrs = attrs.map_symbols(&|old| if old == name { own } else { old })
            });
            changed = true;
        }
    }
    changed
}

fn prune_initializers(ir: &mut Ir, module: Op) -> Result {
    let Some(list) = session_initializer(ir, module) else { return Ok(()) };
    let mut functions = initializers(ir, module);
    let mut unused = Vec::new();
    for class in handles::classes(ir, module) {
        let only_initializes = |&op: &Op| {
            ir.is_unused(op) && ir.parent(op).is_some_and(|parent| functions.contains(&parent))
        };
        let fills_only_this = |&op: &Op| {
            ir.operand_types(op).iter().filter(|&&ty| tfmill_tf::data_type::is_resource(ty)).count()
                == 1
        };
        let is_named = class.source().is_some_and(|op| ir.attrs(op).contains("shared_name"));
        if is_named
            && class.readers.is_empty()
            && class.writers.iter().all(|op| only_initializes(op) && fills_only_this(op))
        {
            class.writers.iter().for_each(|&op| ir.erase(op));
            unused.extend(class.values);
        }
    }
    handles::remove(ir, &unused)?;
    functions.retain(|&function| {
        ir.find_all(function, "tf.NoOp").into_iter().for_each(|op| ir.erase(op));
        erase_dead_ops(ir, function);
        let has_work = ir.children(function).count() > 1;
        if !has_work {
            ir.erase(function);
        }
        has_work
    });
    let symbols: Vec<Attr> = functions.iter().map(|&function| symbol(ir, function)).collect();
    if symbols.is_empty() {
        ir.erase(list)
    } else {
        ir.set_attr(list, "initializers", symbols)
    }
    Ok(())
}
