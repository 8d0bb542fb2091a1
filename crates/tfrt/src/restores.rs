//! Reading a checkpoint with as few ops as can be, or with one for each tensor.

use tfmill_ir::{Builder, DType, Effect, Ir, Name, Op, OpState, Scalar, Tensor, Type, require};
use tfmill_rewrite::Pass;

const RESTORE: Name = "tf.RestoreV2";

pub(crate) static PRUNE: Pass = Pass::on_functions(
    "tf-restore-pruning",
    "Erases each tf.RestoreV2 whose results are unused",
    |ir, function, _| {
        let mut unused = ir.find_all(function, RESTORE);
        unused.retain(|&op| ir.is_unused(op));
        unused.into_iter().for_each(|op| ir.erase(op));
        Ok(())
    },
);

pub(crate) static SPLIT: Pass = Pass::on_functions(
    "tf-restore-splitting",
    "Gives each tensor a tf.RestoreV2 of its own, so that the unused ones can be pruned",
    |ir, function, _| {
        for op in ir.find_all(function, RESTORE) {
            if let Some(entries) = entries(ir, op).filter(|entries| entries.len() > 1) {
                entries.chunks(1).for_each(|entry| _ = restore(ir, op, entry));
                ir.erase(op);
            }
        }
        Ok(())
    },
);

pub(crate) static MERGE: Pass = Pass::on_functions(
    "tf-restore-merging",
    "Merges the tf.RestoreV2 ops that read one checkpoint",
    |ir, function, _| {
        for first in ir.find_all(function, RESTORE) {
            if !ir.is_erased(first) {
                merge_from(ir, first);
            }
        }
        Ok(())
    },
);

/// One tensor to read: its name, the slice of it, and the result that gives it now.
type Entry = (Scalar, Scalar, tfmill_ir::Value);

fn entries(ir: &Ir, op: Op) -> Option<Vec<Entry>> {
    let [_, names, slices] = ir.inputs(op)?;
    let (names, slices, results) =
        (ir.const_tensor(names)?, ir.const_tensor(slices)?, ir.results(op));
    require!(
        [&names, &slices].iter().all(|it| it.dtype() == DType::String && it.len() == results.len())
    );
    Some(
        names
            .iter()
            .zip(slices.iter())
            .zip(results)
            .map(|((a, b), &result)| (a, b, result))
            .collect(),
    )
}

/// Reads `entries` with a new op before `like`, and from the same checkpoint.
fn restore(ir: &mut Ir, like: Op, entries: &[Entry]) -> Option<()> {
    let b = &mut Builder::before(ir, like);
    let mut list = |pick: fn(&Entry) -> &Scalar| {
        let texts: Vec<Scalar> = entries.iter().map(pick).cloned().collect();
        Some(b.constant(Tensor::from_scalars(DType::String, &[texts.len()], &texts).ok()?))
    };
    let (names, slices) = (list(|entry| &entry.0)?, list(|entry| &entry.1)?);
    let types: Vec<Type> = entries.iter().map(|entry| b.ty(entry.2)).collect();
    let state = OpState::of(RESTORE, &[b.operand(like, 0)?, names, slices]).results(&types);
    let new = b.build(state.attrs(b.attrs(like).filtered(|name| name == "device")));
    for (entry, result) in entries.iter().zip(ir.results(new).to_vec()) {
        ir.replace_uses(entry.2, result);
    }
    Some(())
}

fn merge_from(ir: &mut Ir, first: Op) -> Option<()> {
    let leaves_files_alone = |&op: &Op| {
        ir.effect(op) != Effect::Write || matches!(ir.name(op), RESTORE | "tf.AssignVariableOp")
    };
    let reads_the_same = |&op: &Op| {
        ir.is(op, RESTORE)
            && ir.operand(op, 0) == ir.operand(first, 0)
            && crate::device(ir, op) == crate::device(ir, first)
    };
    let later =
        std::iter::successors(Some(first), |&op| ir.next(op)).take_while(leaves_files_alone);
    let known = later.filter(reads_the_same).filter_map(|op| Some((op, entries(ir, op)?)));
    let (ops, entries): (Vec<Op>, Vec<Vec<Entry>>) = known.unzip();
    require!(ops.len() > 1 && ops[0] == first);
    restore(ir, first, &entries.concat())?;
    ops.into_iter().for_each(|op| ir.erase(op));
    Some(())
}
