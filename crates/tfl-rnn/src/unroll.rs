//! `tfl-unroll-loops`: a copy of the body for each step.
//!
//! The counter of each copy then folds to a constant. With that, reading a row of the sequence becomes
//! a slice, and the chain of updates that collects the outputs becomes one concatenation.

use crate::steps::Loop;
use tfmill_ir::{Builder, Ir, Mapping, Op, Result, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Greedy, Pass, Rule, Run};
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::{DynamicUpdateSlice, Gather, While, formulas};

pub static UNROLL_LOOPS: Pass = Pass::on_functions(
    "tfl-unroll-loops",
    "Replaces each loop of a fixed number of steps by that many copies of its body",
    unroll_all,
);

const MOST_OPS: usize = 1 << 20;

static SEQUENCES: &[Rule] = formulas![Gather => read_step, DynamicUpdateSlice => collect_steps];

fn unroll_all(ir: &mut Ir, function: Op, run: &mut Run) -> Result {
    // The steps of an inner loop may follow from the counter of an outer one.
    loop {
        let mut loops = ir.find_all(function, While::NAME);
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
fn read_step(site: Site, gather: Gather) -> Option<Expr> {
    let [sequence, step] = site.inputs()?;
    require!(gather.axis == 0 && gather.batch_dims == 0 && step.rank() == Some(0));
    let (&steps, each) = sequence.sizes()?.split_first()?;
    let (step, length) = (step.as_int()?, shape::product(each));
    let flat = sequence.reshape(&[1, steps * length])?;
    flat.slice(1, step.checked_mul(length)?, length)?.reshape_like(site)
}

/// A chain of updates that writes every row is a concatenation.
fn collect_steps(site: Site, last: DynamicUpdateSlice) -> Option<Expr> {
    let result = site.result()?.value;
    let next = site.read(|ir, _| ir.view::<DynamicUpdateSlice>(ir.single_user(result)?));
    require!(next.is_none_or(|next| next.operand != result));
    let (&steps, each) = site.expr(last.operand).sizes()?.split_first()?;
    let mut rows = std::collections::BTreeMap::new();
    let mut link = site;
    loop {
        let [buffer, update, starts] = link.inputs()?;
        require!(update.shape()?.split_first() == Some((&1, each)));
        rows.entry((*starts.as_ints()?.first()?).clamp(0, steps - 1)).or_insert(update);
        if rows.len() as i64 == steps {
            break;
        }
        match buffer.defined_by(DynamicUpdateSlice::NAME) {
            Some(earlier) => link = earlier,
            // The first update has been folded into the constant that the chain starts with.
            None => {
                require!(rows.len() as i64 + 1 == steps);
                let missing = (0..steps).find(|row| !rows.contains_key(row))?;
                rows.insert(missing, buffer.slice(0, missing, 1)?);
                break;
            }
        }
    }
    let rows = rows.into_values().map(|row| row.reshape(&[1, shape::product(each)]));
    site.graph.concat(&rows.collect::<Option<Vec<_>>>()?, 1)?.reshape_like(site)
}
