//! Decides the TensorFlow 1 conditionals whose predicate is constant, such as `is_training`.

use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, Result, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::executor::{inputs, is_control, sink_of, split_controls};

use super::{constant_behind, graphs};

pub static SWITCH_FOLD: Pass = Pass::on_functions(
    "tf-switch-fold",
    "Removes the branches that switches with a constant predicate never take",
    |ir, function, _| {
        graphs(ir, function).into_iter().try_for_each(|graph| fold_switches(ir, graph))
    },
);

fn fold_switches(ir: &mut Ir, graph: Op) -> Result {
    let mut dead: FxHashSet<Value> = FxHashSet::default();
    let mut dead_nodes = Vec::new();
    for node in ir.children(graph).collect::<Vec<_>>() {
        let is_hit = !dead.is_empty() && inputs(ir, node).iter().any(|value| dead.contains(value));
        if !is_hit {
            dead.extend(fold_switch(ir, node));
        } else if !survives(ir, node, &dead)? {
            dead.extend(ir.results(node));
            dead_nodes.push(node);
        }
    }
    // The back edges of dead loops start at nodes that have no inputs to die of.
    let is_orphan = |&node: &Op| sink_of(ir, node).is_some_and(|sink| dead_nodes.contains(&sink));
    let orphans: Vec<Op> = ir.children(graph).filter(is_orphan).collect();
    dead_nodes.into_iter().chain(orphans).for_each(|node| ir.erase(node));
    Ok(())
}

/// Bypasses a switch whose predicate is constant, and returns its dead output.
fn fold_switch(ir: &mut Ir, node: Op) -> Option<Value> {
    let predicate = ir.operand(node, 1).filter(|_| ir.is(node, "tf_executor.Switch"))?;
    let value = ir.const_tensor(ir.result(constant_behind(ir, predicate)?)?)?;
    let taken = usize::from(value.as_splat()?.is_true());
    let (live, dead) = (ir.results(node)[taken], ir.results(node)[1 - taken]);
    ir.replace_uses(live, ir.operands(node)[0]);
    Some(dead)
}

/// Drops the dead operands of a node that can do without them.
fn survives(ir: &mut Ir, node: Op, dead: &FxHashSet<Value>) -> Result<bool> {
    let live: Vec<Value> =
        ir.operands(node).iter().copied().filter(|value| !dead.contains(value)).collect();
    let is_back_edge =
        |&value: &Value| ir.defined_by(value, "tf_executor.NextIteration.Source").is_some();
    let survives = match ir.name(node) {
        "tf_executor.Merge" => !split_controls(ir, &live).0.iter().all(is_back_edge),
        "tf_executor.ControlTrigger" => true,
        "tf_executor.fetch" => {
            let lost = ir
                .operands(node)
                .iter()
                .filter(|&&value| dead.contains(&value) && !is_control(ir, value));
            if let Some(source) = lost.filter_map(|&value| ir.defining_op(value)).next() {
                return Err(
                    ir.error(source, "gives an output, but lies in a branch that is never taken")
                );
            }
            true
        }
        _ => false,
    };
    // The index of a merge's live input would change with the list.
    if survives && ir.is(node, "tf_executor.Merge") && ir.is_used(ir.results(node)[1]) {
        return Err(ir.error(node, "has a branch that is never taken, and its index is in use"));
    }
    if survives {
        ir.set_operands(node, &live);
    }
    Ok(survives)
}
