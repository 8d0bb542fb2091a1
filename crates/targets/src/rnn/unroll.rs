//! `tfl-unroll-loops`: a copy of the body for each step.

use super::steps::Loop;
use crate::emit::{Emit, sizes};
use tfmill_ir::{Builder, Ir, Mapping, Op, Result, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, rules};
use tfmill_tfl::{DynamicUpdateSlice, Gather};

pub static UNROLL_LOOPS: Pass = Pass::on_functions(
    "tfl-unroll-loops",
    "Replaces each loop of a fixed number of steps by that many copies of its body",
    unroll_all,
);

const MOST_OPS: usize = 1 << 20;

static SEQUENCES: &[Rule] = rules![Gather => read_step, DynamicUpdateSlice => collect_steps];

fn unroll_all(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    // The steps of an inner loop may follow from the counter of an outer one.
    loop {
        let mut loops = ir.find_all(function, "tfl.while");
        let before = loops.len();
        loops.retain(|&op| ir.is_erased(op) || unroll(ir, op).is_none());
        if loops.len() == before {
            let why = "cannot be unrolled, as its steps are too many or not fixed; \
                       if they follow from an input's length, pin that with --input-shape";
            loops.into_iter().for_each(|op| run.report(ir.error(op, why)));
            return Ok(());
        }
        Greedy::canonical(&[]).run(ir, function)?;
        Greedy::canonical(&[SEQUENCES]).run(ir, function)?;
    }
}

fn unroll(ir: &mut Ir, op: Op) -> Option<()> {
    let parts = Loop::of(ir, op)?;
    let steps = parts.steps(ir)?;
    require!(ir.op_capacity() + steps * ir.descendants(op).len() <= MOST_OPS);
    let has_effect = |it| ir.effect(it) == tfmill_ir::Effect::Write;
    require!(!ir.ops(parts.condition).any(has_effect));
    let mut body: Vec<Op> = ir.ops(parts.body).collect();
    body.pop();
    let mut carried = ir.operands(op).to_vec();
    for _ in 0..steps {
        let mut mapping = Mapping::default();
        mapping.insert_all(ir.args(parts.body), &carried);
        body.iter().for_each(|&it| _ = Builder::before(ir, op).insert_copy(it, &mut mapping));
        carried = ir.yielded(parts.body).iter().map(|&value| mapping.get(value)).collect();
    }
    tfmill_rewrite::replace_op(ir, op, &carried);
    Some(())
}

/// A slice of the flat sequence, which accelerators take where they have no GATHER.
fn read_step(rw: &mut Rewriter, gather: Gather) -> Option<Value> {
    require!(gather.axis == 0 && gather.batch_dims == 0 && rw.rank(gather.indices) == Some(0));
    let (&steps, each) = sizes(rw, gather.params)?.split_first()?;
    let (step, length) = (rw.const_int(gather.indices)?, shape::product(each));
    let flat = rw.reshape(gather.params, &[1, steps * length])?;
    let slice = rw.slice(flat, 1, step.checked_mul(length)?, length)?;
    rw.as_root(slice)
}

/// A chain of updates that writes every row is a concatenation.
fn collect_steps(rw: &mut Rewriter, last: DynamicUpdateSlice) -> Option<Value> {
    let result = rw.result(rw.root())?;
    let is_continued =
        |op| rw.is(op, "tfl.dynamic_update_slice") && rw.operand(op, 0) == Some(result);
    require!(!rw.single_user(result).is_some_and(is_continued));
    let (&steps, each) = sizes(rw, last.operand)?.split_first()?;
    let mut rows = std::collections::BTreeMap::new();
    let mut update = last;
    loop {
        require!(rw.shape(update.update)?.split_first() == Some((&1, each)));
        let row = (*rw.const_ints(update.start_indices)?.first()?).clamp(0, steps - 1);
        rows.entry(row).or_insert(update.update);
        if rows.len() as i64 == steps {
            break;
        }
        match rw.def_as(update.operand) {
            Some(earlier) => update = earlier,
            // The first update has been folded into the constant that the chain starts with.
            None => {
                require!(rows.len() as i64 + 1 == steps);
                let missing = (0..steps).find(|row| !rows.contains_key(row))?;
                rows.insert(missing, rw.slice(update.operand, 0, missing, 1)?);
                break;
            }
        }
    }
    let flat = |row| rw.reshape(row, &[1, shape::product(each)]);
    let rows = rows.into_values().map(flat).collect::<Option<Vec<_>>>()?;
    let joined = rw.concat(&rows, 1)?;
    rw.as_root(joined)
}
