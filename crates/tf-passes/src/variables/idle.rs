//! Variables that are kept up to date for nothing, such as the seeds of Keras 3's dropout.

use rustc_hash::FxHashSet;
use tfmill_ir::{Effect, Ir, Op, Traits};
use tfmill_rewrite::{Pass, erase_dead_ops};

use super::handles::{self, Class};

pub static DROP_IDLE_VARIABLES: Pass = Pass::on_module(
    "tf-drop-idle-variables",
    "Removes the updates of variables whose values go nowhere but back into themselves",
    |ir, module, _| {
        let mut classes = handles::classes(ir, module);
        classes.retain(|class| is_idle(ir, class));
        for class in &classes {
            class.writers.iter().for_each(|&writer| ir.erase(writer));
        }
        if !classes.is_empty() {
            erase_dead_ops(ir, module);
        }
        Ok(())
    },
);

fn is_idle(ir: &Ir, class: &Class) -> bool {
    let is_variable = class.source().is_some_and(|source| ir.is(source, "tf.VarHandleOp"));
    if !is_variable || !class.writers.iter().all(|&op| ir.is(op, "tf.AssignVariableOp")) {
        return false;
    }
    let mut seen: FxHashSet<Op> = class.writers.iter().copied().collect();
    let mut pending = class.readers.clone();
    while let Some(op) = pending.pop() {
        for user in ir.results(op).iter().flat_map(|&result| ir.users(result)) {
            if !seen.insert(user) {
                continue;
            }
            let hands_on = ir.has(user, Traits::TERMINATOR) || !ir.regions(user).is_empty();
            if hands_on || ir.effect(user) != Effect::None {
                return false;
            }
            pending.push(user);
        }
    }
    true
}
