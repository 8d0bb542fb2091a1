//! What LiteRT's kernels for loops and branches get wrong, and how to keep clear of it.

use rustc_hash::FxHashSet;
use tfmill_ir::{Block, Builder, DYNAMIC, Ir, Op, Origin, Tensor, Type, Value, View};
use tfmill_rewrite::Pass;
use tfmill_tfl::{self as tfl, Property, build};

pub static AVOID_FLOW_FAULTS: Pass = Pass::on_functions(
    "tfl-avoid-control-flow-faults",
    "Adds what LiteRT needs to run loops that swap or grow values, and branches that repeat one",
    |ir, function, _| {
        for op in ir.descendants(function) {
            let parts = subgraphs(ir, op);
            match (ir.name(op), &parts[..]) {
                (tfl::While::NAME, &[condition, body]) => _ = mend_loop(ir, op, condition, body),
                (tfl::If::NAME | "tf.If", _) => {
                    parts.iter().for_each(|&it| _ = mend_branch(ir, it))
                }
                _ => {}
            }
        }
        Ok(())
    },
);

/// The blocks that `op` runs: its regions, or the functions that they or it stand for.
fn subgraphs(ir: &Ir, op: Op) -> Vec<Block> {
    let called = |block: Block| {
        let call = ir.first(block).filter(|&call| ir.next(call) == ir.last(block))?;
        ir.body(ir.callee(call).filter(|_| ir.results(call) == ir.yielded(block))?)
    };
    let regions = ir.regions(op).iter().filter_map(|&region| ir.entry(region));
    let named = ["then_branch", "else_branch"].into_iter().filter(|_| ir.is(op, "tf.If"));
    let functions = named.filter_map(|attr| ir.body(ir.resolve(op, attr)?));
    regions.map(|block| called(block).unwrap_or(block)).chain(functions).collect()
}

/// A branch computes each result straight into the caller's tensor, so only one of two gets it.
fn mend_branch(ir: &mut Ir, branch: Block) -> Option<()> {
    let end = ir.last(branch)?;
    let mut seen = FxHashSet::default();
    for (at, value) in ir.operands(end).to_vec().into_iter().enumerate() {
        if !seen.insert(value) {
            yield_copy(ir, end, at);
        }
    }
    Some(())
}

fn mend_loop(ir: &mut Ir, op: Op, condition: Block, body: Block) -> Option<()> {
    let end = ir.last(body)?;
    // The results of an iteration overwrite its arguments one by one.
    for (at, value) in ir.operands(end).to_vec().into_iter().enumerate() {
        if matches!(ir.origin(value), Origin::Argument(block, from) if block == body && from != at)
        {
            yield_copy(ir, end, at);
        }
    }
    // A first axis that goes from 0 to 1, or back, is taken to keep its size. A further value that
    // plainly changes its shape makes the kernel follow all shapes.
    let rows = |value: &Value| ir.ty(*value).dim(0).filter(|&rows| rows > 0);
    let mut changes = ir.operands(op).iter().map(rows).zip(ir.operands(end).iter().map(rows));
    let is_followed = changes.any(|(before, after)| before.zip(after).is_some_and(|(a, b)| a != b));
    let has_own_blocks = [condition, body].iter().all(|&it| ir.block_owner(it) == Some(op));
    if !is_followed && has_own_blocks && may_change_rows(ir, body) {
        let ty = Type::tensor(&[DYNAMIC], Type::I32);
        for (user, size) in [(op, 1), (end, 2)] {
            let zeros = Tensor::vector(vec![0i32; size]);
            let zeros = Builder::before(ir, user).constant_in("tfl", zeros);
            ir.add_operand(user, zeros);
        }
        ir.add_arg(condition, ty);
        ir.add_arg(body, ty);
        ir.add_result(op, ty);
    }
    Some(())
}

/// Whether a value of the loop comes from an op that is apt to add or drop rows.
fn may_change_rows(ir: &Ir, body: Block) -> bool {
    let has_open_rows =
        |value: &Value| ir.rank(*value) != Some(0) && ir.ty(*value).dim(0).is_none();
    let carried = ir.yielded(body).iter().zip(ir.args(body));
    let mut pending: Vec<Value> =
        carried.filter(|pair| has_open_rows(pair.1)).map(|pair| *pair.0).collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let source = ir.defining_op(value).filter(|&op| ir.block(op) == Some(body));
        let Some(op) = source.filter(|&op| seen.insert(op)) else { continue };
        let changes_rows = match ir.name(op) {
            tfl::Concatenation::NAME => {
                ir.view(op).is_some_and(|join: tfl::Concatenation| join.axis == 0)
                    || ir.rank(value) < Some(2)
            }
            tfl::If::NAME => true,
            _ => Property::ChangesSizes.holds(ir, op),
        };
        if changes_rows {
            return true;
        }
        pending.extend(ir.operands(op).iter().copied().filter(has_open_rows));
    }
    false
}

fn yield_copy(ir: &mut Ir, end: Op, at: usize) {
    let (value, b) = (ir.operands(end)[at], &mut Builder::before(ir, end));
    let ty = b.ty(value);
    if ty.dtype().is_none() && ty.quant().is_none() {
        return;
    }
    let shape = build::shape_of(b, value);
    let copy = b.emit_as(ty, tfl::Reshape { input: value, shape });
    b.set_operand(end, at, copy);
}
