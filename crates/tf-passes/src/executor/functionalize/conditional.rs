//! Switches and merges become `tf.If`.

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, OpState, Result, Value};
use tfmill_tf::executor::{inputs, split_controls};

use super::outline::{Slice, insert_island};
use super::{State, group_by};
use crate::executor::skip_copies;

/// A predicate, and the value that it must have.
type Condition = (Value, bool);

/// For each value, the conditions under which it is not dead, sorted.
#[derive(Default)]
pub(super) struct Guards(FxHashMap<Value, Vec<Condition>>);

impl Guards {
    fn of(&self, value: Value) -> &[Condition] {
        self.0.get(&value).map_or(&[], Vec::as_slice)
    }

    pub fn covers(&self, ir: &Ir, node: Op) -> bool {
        ir.results(node).iter().any(|result| self.0.contains_key(result))
    }

    fn set(&mut self, values: &[Value], conditions: &[Condition]) {
        if !conditions.is_empty() {
            self.0.extend(values.iter().map(|&value| (value, conditions.to_vec())));
        }
    }

    /// A node runs only if all of its inputs are alive.
    pub fn visit(&mut self, ir: &Ir, node: Op) -> Result {
        let mut conditions: Vec<Condition> =
            inputs(ir, node).iter().flat_map(|&input| self.of(input)).copied().collect();
        conditions.sort_unstable();
        conditions.dedup();
        if conditions.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(ir.error(node, "reads both branches of a conditional, so it can never run"));
        }
        self.set(ir.results(node), &conditions);
        if let Some(predicate) = predicate(ir, node) {
            for (&output, branch) in ir.results(node).iter().zip([false, true]) {
                let mut narrowed = [&conditions[..], &[(predicate, branch)]].concat();
                narrowed.sort_unstable();
                self.0.insert(output, narrowed);
            }
        }
        Ok(())
    }
}

/// The predicate of a conditional's switch.
fn predicate(ir: &Ir, node: Op) -> Option<Value> {
    let predicate =
        skip_copies(ir, ir.operand(node, 1).filter(|_| ir.is(node, "tf_executor.Switch"))?);
    ir.defined_by(predicate, "tf_executor.LoopCond").is_none().then_some(predicate)
}

/// A merge of the two branches of a predicate.
struct Join {
    merge: Op,
    predicate: Value,
    /// The inputs for false and for true.
    inputs: [Value; 2],
    /// The conditions of the result.
    outer: Vec<Condition>,
}

/// Replaces merges that do not depend on each other.
pub(super) fn replace_merges(ir: &mut Ir, merges: &[Op], state: &mut State) -> Result {
    let mut joins = Vec::new();
    for &merge in merges {
        if ir.is_used(ir.results(merge)[1]) {
            return Err(ir.error(merge, "has its index in use, which a tf.If does not give"));
        }
        match split_controls(ir, ir.operands(merge)) {
            (&[input], controls) => {
                let (copy, controls) = (OpState::of("tf.Identity", &[input]), controls.to_vec());
                let results =
                    insert_island(ir, merge, copy.result(ir.ty(ir.results(merge)[0])), &controls);
                replace_merge(ir, merge, results[0], results[1]);
                ir.defining_op(results[0])
                    .map_or(Ok(()), |island| state.guards.visit(ir, island))?;
            }
            (inputs, _) => {
                let join = join(merge, inputs, &state.guards);
                joins.push(join.ok_or_else(|| {
                    ir.error(merge, "does not join the two branches of one conditional")
                })?);
            }
        }
    }
    let groups =
        group_by(joins.into_iter().map(|join| ((join.predicate, join.outer.clone()), join)));
    groups.iter().try_for_each(|joins| replace_joins(ir, joins, state))
}

fn join(merge: Op, inputs: &[Value], guards: &Guards) -> Option<Join> {
    let &[first, second] = inputs else { return None };
    let is_opposed =
        |&&(predicate, branch): &&Condition| guards.of(second).contains(&(predicate, !branch));
    let &(predicate, branch) = guards.of(first).iter().find(is_opposed)?;
    let outer = |value| {
        guards
            .of(value)
            .iter()
            .copied()
            .filter(|condition| condition.0 != predicate)
            .collect::<Vec<_>>()
    };
    let inputs = if branch { [second, first] } else { [first, second] };
    (outer(first) == outer(second)).then(|| Join { merge, predicate, inputs, outer: outer(first) })
}

fn replace_joins(ir: &mut Ir, joins: &[Join], state: &mut State) -> Result {
    let Join { merge: first, predicate: condition, ref outer, .. } = joins[0];
    let slice = |branch: bool| {
        let parameter = |value: Value| match ir.defining_op(value) {
            Some(node) if predicate(ir, node) == Some(condition) => ir.operand(node, 0),
            _ => (!state.guards.of(value).contains(&(condition, branch))).then_some(value),
        };
        Slice::new(
            ir,
            joins.iter().map(|join| join.inputs[usize::from(branch)]).collect(),
            &parameter,
        )
    };
    let slices = [slice(false)?, slice(true)?];
    let mut parameters = Vec::new();
    slices.iter().for_each(|slice| slice.add_parameters(&mut parameters));

    // The switches, and the copies of the predicate, go away; what they waited for still counts.
    let mut controls = Vec::new();
    for &control in slices.iter().flat_map(|slice| &slice.controls) {
        match ir.defining_op(control).filter(|&node| predicate(ir, node) == Some(condition)) {
            Some(switch) => controls.extend(split_controls(ir, ir.operands(switch)).1),
            None => controls.push(control),
        }
    }
    let own = joins.iter().flat_map(|join| split_controls(ir, ir.operands(join.merge)).1);
    controls.extend(own.filter(|&&control| state.guards.of(control) == outer));
    controls.sort_unstable();
    controls.dedup();

    let types: Vec<_> = joins.iter().map(|join| ir.ty(ir.results(join.merge)[0])).collect();
    let op = OpState::of("tf.If", &[&[condition], &parameters[..]].concat())
        .attr("is_stateless", slices.iter().all(|slice| slice.is_stateless(ir)))
        .attr("else_branch", slices[0].outline(ir, first, "else", &parameters, 0, state)?)
        .attr("then_branch", slices[1].outline(ir, first, "then", &parameters, 0, state)?);
    let results = insert_island(ir, first, op.results(&types), &controls);
    state.guards.set(&results, outer);
    for (join, &result) in joins.iter().zip(&results) {
        replace_merge(ir, join.merge, result, results[joins.len()]);
    }
    Ok(())
}

fn replace_merge(ir: &mut Ir, merge: Op, output: Value, control: Value) {
    ir.replace(merge, &[output, output, control]);
}
