//! What keeps the steps of a loop from overlapping.

use super::{LAG, Schedule};
use crate::embedding::sequencing::{BACKWARD, FORWARD, HOST, INPUT, MARK, SEQUENTIAL, Step};
use crate::marks::REPLICATION;
use crate::wrappers::inner_ops;
use tfmill_ir::{Effect, Ir, Op, Result, Traits};
use tfmill_tf_flow::analysis::ModuleAccesses;
use tfmill_tf_flow::support::resources;

pub(super) fn wants_sequence(ir: &Ir, step: Op) -> bool {
    ir.children(step).any(|op| ir.str_attr(op, MARK).is_some_and(|it| it.ends_with(SEQUENTIAL)))
}

/// A program would take a variable that enters it twice for two.
pub(super) fn check_inputs(ir: &Ir, step: Op) -> Result {
    for handle in resources(ir, ir.function_args(step)) {
        let mut inputs = ir.find_all(step, INPUT);
        inputs.retain(|&input| ir.operands(input).contains(&handle));
        if let [first, _, ..] = inputs[..] {
            return Err(
                ir.error(first, "is not the only way by which its variable enters the step")
            );
        }
    }
    Ok(())
}

pub(super) fn of_effects(ir: &Ir, step: &Step, condition: Op) -> Option<String> {
    let has_effect = |op| !ir.has(op, Traits::TERMINATOR) && ir.effect(op) != Effect::None;
    if ir.children(condition).any(has_effect) {
        return Some("its condition has effects".into());
    }
    // Each copy of such an op would start its sequence anew.
    let is_seeded = |op| ["seed", "seed2"].iter().any(|it| ir.get::<i64>(op, it).unwrap_or(0) != 0);
    let mut reached =
        ir.reachable_symbols(&[step.function]).into_iter().flat_map(|it| ir.descendants(it));
    if let Some(op) = reached.find(|&op| has_effect(op) && is_seeded(op)) {
        return Some(format!("its {} has a seed", ir.name(op)));
    }

    let accesses = ModuleAccesses::of(ir, ir.symbol_table(step.function));
    let aliases = accesses.aliases(step.function)?;
    let ops = inner_ops(ir, step.function).into_iter();
    let mut touched: Vec<_> = ops.map(|op| (op, accesses.of_op(ir, aliases, op))).collect();
    touched.retain(|(_, own)| !own.states.is_empty());
    let may_share = |early: Op, late: Op| match (step.stages[&early], step.stages[&late]) {
        (first, second) if first >= second => true,
        (HOST, second) => second == FORWARD,
        (_, BACKWARD) => [early, late].iter().all(|&op| ir.attr(op, REPLICATION).is_some()),
        _ => false,
    };
    let mut pairs = touched.iter().flat_map(|early| touched.iter().map(move |late| (early, late)));
    let (early, late) = pairs
        .find(|(early, late)| !may_share(early.0, late.0) && early.1.conflicts_with(&late.1))?;
    Some(format!("its {} must follow the {} of the step before", ir.name(early.0), ir.name(late.0)))
}

pub(super) fn of_values(ir: &Ir, schedule: &Schedule) -> Option<String> {
    let tested = ir.function_args(schedule.condition);
    for (index, &arg) in schedule.args.iter().enumerate() {
        let stages = ir.users(arg).map(|user| schedule.stage_of(Some(user)));
        let mut stages =
            stages.chain(tested.get(index).is_none_or(|&it| ir.is_used(it)).then_some(HOST));
        if stages.any(|stage| LAG[stage] < LAG[schedule.home(ir, arg)]) {
            return Some(format!("a step needs its value {index} before the last has computed it"));
        }
    }
    let mut handles =
        schedule.calls[FORWARD..].iter().flat_map(|&call| resources(ir, ir.operands(call)));
    let varies = handles.any(|handle| !schedule.is_invariant(handle));
    varies.then(|| "its steps may use different variables".into())
}
