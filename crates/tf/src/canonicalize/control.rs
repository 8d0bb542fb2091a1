//! Branches that are decided, and values that only pass through branches and loops.

use tfmill_ir::{Attr, Block, Ir, Op, OpState, Type, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};

pub static RULES: &[Rule] = rules![
    "tf.If" | "tf.Case" => call_taken_branch,
    "tf.If" | "tf.Case" => |rw, op| rw.attrs(op).contains("output_shapes").then(|| drop(rw.remove_attr(op, "output_shapes"))),
    "tf.IfRegion" | "tf.CaseRegion" => inline_taken_branch,
    "tf.IfRegion" | "tf.CaseRegion" => forward_common_results,
    "tf.WhileRegion" => forward_invariants,
    "tf.WhileRegion" => drop_unused_state,
];

/// Which of `count` branches a constant first operand picks. An index out of range picks the last.
fn taken_branch(ir: &Ir, op: Op, count: usize) -> Option<usize> {
    let selector = ir.const_tensor(ir.operand(op, 0)?)?;
    if ir.name(op).starts_with("tf.If") {
        let holds =
            if selector.rank() == 0 { selector.get(0).is_true() } else { !selector.is_empty() };
        return Some(usize::from(!holds));
    }
    let index = usize::try_from(ir.const_int(ir.operand(op, 0)?)?).unwrap_or(usize::MAX);
    Some(index.min(count.checked_sub(1)?))
}

fn call_taken_branch(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let branches: Vec<Attr> = rw
        .get(op, "branches")
        .or_else(|| Some(vec![rw.get(op, "then_branch")?, rw.get(op, "else_branch")?]))?;
    let branch = branches.get(taken_branch(rw, op, branches.len())?)?.clone();
    let name = if rw.flag(op, "is_stateless") {
        "tf.PartitionedCall"
    } else {
        "tf.StatefulPartitionedCall"
    };
    let call =
        OpState::of(name, &rw.operands(op)[1..]).attr("f", branch).results(&rw.result_types(op));
    let call = rw.build(
        ["config", "config_proto", "executor_type"]
            .into_iter()
            .fold(call, |call, attr| call.attr(attr, "")),
    );
    Some(rw.results(call).to_vec())
}

fn cast(rw: &mut Rewriter, value: Value, ty: Type) -> Value {
    if rw.ty(value) == ty {
        value
    } else {
        rw.emit_as(ty, OpState::of("tf.Cast", &[value]).attr("Truncate", false))
    }
}

fn inline_taken_branch(rw: &mut Rewriter, op: Op) -> Option<()> {
    let branch = rw.region_body(op, taken_branch(rw, op, rw.regions(op).len())?)?;
    let yielded = rw.inline_block(branch, &[], op);
    let values: Vec<_> = yielded
        .into_iter()
        .zip(rw.result_types(op))
        .map(|(value, ty)| cast(rw, value, ty))
        .collect();
    rw.replace(op, &values);
    Some(())
}

fn blocks(ir: &Ir, op: Op) -> Option<Vec<Block>> {
    ir.regions(op).iter().map(|&region| ir.entry(region)).collect()
}

/// A value that every branch yields is defined outside them all.
fn forward_common_results(rw: &mut Rewriter, op: Op) -> Option<()> {
    let branches = blocks(rw, op).filter(|branches| branches.len() > 1)?;
    let common = |(index, &result): (usize, &Value)| {
        let value =
            *rw.yielded(branches[0]).get(index).filter(|&&value| rw.ty(value) == rw.ty(result))?;
        branches
            .iter()
            .all(|&branch| rw.yielded(branch).get(index) == Some(&value))
            .then_some(value)
    };
    let forwarded: Vec<_> = rw.results(op).iter().enumerate().map(common).collect();
    require!(forwarded.iter().any(Option::is_some));
    for (result, &value) in rw.results(op).to_vec().into_iter().zip(&forwarded) {
        value.into_iter().for_each(|value| rw.replace_uses(result, value));
    }
    let keep = |index: usize| forwarded.get(index).is_none_or(Option::is_none);
    for terminator in branches.into_iter().filter_map(|branch| rw.last(branch)).collect::<Vec<_>>()
    {
        rw.retain_operands(terminator, keep);
    }
    rw.retain_results(op, keep);
    Some(())
}

/// The condition and the body of a well-formed loop whose condition hands on its arguments as
/// they are, if it hands them on at all.
fn loop_blocks(ir: &Ir, op: Op) -> Option<[Block; 2]> {
    let [condition, body] = blocks(ir, op)?.try_into().ok()?;
    let handed_on = ir.yielded(condition).get(1..)?;
    let counts =
        [ir.args(condition), ir.args(body), ir.yielded(body), ir.results(op)].map(<[Value]>::len);
    let fits = counts == [ir.operands(op).len(); 4]
        && (handed_on.is_empty() || handed_on == ir.args(condition));
    fits.then_some([condition, body])
}

/// Whether anything but the terminator that hands it on uses an argument of the condition.
fn is_tested(ir: &Ir, condition: Block, arg: Value) -> bool {
    ir.uses(arg).iter().any(|used| used.index() == 0 || Some(used.op) != ir.last(condition))
}

fn through_identities(ir: &Ir, value: Value) -> Value {
    let source = |&value: &Value| ir.operand(ir.defined_by(value, "tf.Identity")?, 0);
    std::iter::successors(Some(value), source).take(64).last().unwrap_or(value)
}

/// State that never changes is read from outside the loop. Casts that the loop implies on the
/// way in are spelled out, where they add knowledge or allow that.
fn forward_invariants(rw: &mut Rewriter, op: Op) -> Option<()> {
    let [condition, body] = loop_blocks(rw, op)?;
    let mut changed = false;
    for index in 0..rw.operands(op).len() {
        let [mut initial, tested, current, result] =
            [rw.operands(op), rw.args(condition), rw.args(body), rw.results(op)]
                .map(|values| values[index]);
        let next = through_identities(rw, rw.yielded(body)[index]);
        let invariant = next == current || next == initial;
        let (given, ty) = (rw.ty(initial), rw.ty(current));
        if given != ty
            && rw.ty(tested) == ty
            && given.element() == ty.element()
            && (invariant || given.refine(ty) == Some(ty))
        {
            initial = cast(rw, initial, ty);
            rw.set_operand(op, index, initial);
            changed = true;
        }
        for copy in [tested, current, result].into_iter().filter(|_| invariant) {
            let is_read =
                if copy == tested { is_tested(rw, condition, copy) } else { rw.is_used(copy) };
            if is_read && rw.ty(copy) == rw.ty(initial) {
                rw.replace_uses_if(copy, initial, |ir, used| {
                    used.index() == 0 || Some(used.op) != ir.last(condition)
                });
                changed = true;
            }
        }
    }
    changed.then_some(())
}

fn drop_unused_state(rw: &mut Rewriter, op: Op) -> Option<()> {
    let [condition, body] = loop_blocks(rw, op)?;
    let is_needed = |index: usize| {
        is_tested(rw, condition, rw.args(condition)[index])
            || rw.is_used(rw.args(body)[index])
            || rw.is_used(rw.results(op)[index])
    };
    let needed: Vec<bool> = (0..rw.operands(op).len()).map(is_needed).collect();
    require!(needed.contains(&false));
    let (test, step) = (rw.last(condition)?, rw.last(body)?);
    let keep = |index: usize| needed[index];
    rw.retain_operands(test, |index| index == 0 || keep(index - 1));
    rw.retain_operands(step, keep);
    rw.retain_operands(op, keep);
    rw.retain_args(condition, keep);
    rw.retain_args(body, keep);
    rw.retain_results(op, keep);
    Some(())
}
