//! `tfl-lower-static-tensor-list`: tensor lists and TensorFlow 1 tensor arrays become tensors that
//! hold one item in each row.
//!
//! A list is lowered with all the states that it goes through, across branches and loops, or not
//! at all.

mod access;
mod bounds;
mod kernels;
mod layout;
mod rewire;
mod storage;

pub use kernels::LEGALIZE_TENSOR_LISTS;

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, Order, Result, Value, Visit};
use tfmill_rewrite::{AnyPass, Pass, Run, options};

use access::{Access, Action};
use layout::Layout;
use tfmill_tf_flow::wiring::{Family, Wiring};
use tfmill_tfl_escape::explain;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[&LEGALIZE_TENSOR_LISTS, &LOWER_TENSOR_LISTS];

options! {
    pub struct LowerTensorListsOptions {
        /// Leave the lists that cannot be lowered, instead of failing
        allow_tensorlist_pass_through: bool = false,
        /// Note on the ops of such a list why it stays, for a later error to tell
        explain_pass_through: bool = false,
        /// Take 1 for the sizes of items that nothing determines
        default_to_single_batch: bool = false,
        /// Write items with XlaDynamicUpdateSlice instead of slicing and joining
        enable_dynamic_update_slice: bool = false,
        /// Fail when run on an index past the end of a list
        check_indices: bool = false,
    }
}

pub static LOWER_TENSOR_LISTS: Pass<LowerTensorListsOptions> = Pass::on_module(
    "tfl-lower-static-tensor-list",
    "Turns tensor lists and tensor arrays into plain tensors",
    run,
);

/// One list in all its states.
struct List {
    family: Family,
    /// In the order of the module.
    accesses: Vec<Access>,
    /// The ops that free a tensor array.
    closers: Vec<Op>,
}

/// Why a list stays, in words for the user.
type Obstacle = &'static str;

/// Whether `module` does anything with a list or an array.
pub fn has_lists(ir: &Ir, module: Op) -> bool {
    !ir.walk(module, Order::Pre, &mut |op| match Access::of(ir, op) {
        Some(_) => Visit::Interrupt,
        None => Visit::Advance,
    })
}

fn run(ir: &mut Ir, module: Op, run: &mut Run<LowerTensorListsOptions>) -> Result {
    let single_batch = run.options.default_to_single_batch;
    let update_in_place = run.options.enable_dynamic_update_slice;
    let checks_indices = run.options.check_indices;
    let mut is_inferred = true;
    // The op that makes an array outlives its lowering while the handle still goes round a loop.
    let mut lowered: FxHashSet<Op> = FxHashSet::default();
    while has_lists(ir, module) {
        let wiring = Wiring::of(ir, module);
        let (mut ready, mut stuck) = (Vec::new(), Vec::new());
        for list in lists(ir, module, &wiring) {
            if list.accesses.iter().all(|access| lowered.contains(&access.op)) {
                continue;
            }
            let layout = check_ends(ir, &wiring, &list)
                .and_then(|()| Layout::of(ir, &list, single_batch, update_in_place));
            match layout {
                Ok(layout) => ready.push((list, layout.checking_indices(checks_indices))),
                Err(obstacle) => stuck.push((list, obstacle)),
            }
        }
        // What is read from one list is often written to the next, and tells its sizes.
        if ready.iter().any(|(_, layout)| layout.is_settled()) {
            ready.retain(|(_, layout)| layout.is_settled());
        } else if !is_inferred {
            tfmill_tf_passes::shape_inference::infer_shapes(ir, module);
            is_inferred = true;
            continue;
        } else if ready.is_empty() {
            return give_up(ir, &stuck, run);
        }
        run.count("lists", ready.len());
        lowered.extend(ready.iter().flat_map(|(list, _)| &list.accesses).map(|access| access.op));
        rewire::lower(ir, &wiring, &ready);
        is_inferred = false;
    }
    Ok(())
}

fn give_up(
    ir: &mut Ir,
    stuck: &[(List, Obstacle)],
    run: &mut Run<LowerTensorListsOptions>,
) -> Result {
    let is_allowed = run.options.allow_tensorlist_pass_through;
    for (list, obstacle) in stuck {
        if !is_allowed {
            run.report(ir.error(list.accesses[0].op, format!("cannot be lowered: {obstacle}")));
        } else if run.options.explain_pass_through {
            list.accesses.iter().for_each(|access| explain(ir, access.op, obstacle));
        }
    }
    Ok(())
}

fn lists(ir: &Ir, module: Op, wiring: &Wiring) -> Vec<List> {
    let accesses = ir.descendants(module).into_iter().filter_map(|op| Access::of(ir, op));
    let accesses: Vec<Access> = accesses.collect();
    let positions: FxHashMap<Op, usize> = accesses.iter().map(|it| it.op).zip(0..).collect();
    let states = |op| positions.get(&op).map_or(Vec::new(), |&at| accesses[at].states());
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    let mut lists = Vec::new();
    for seed in accesses.iter().flat_map(Access::states) {
        if seen.contains(&seed) {
            continue;
        }
        let family = wiring.family(ir, seed, &states);
        seen.extend(&family.values);
        let makers = family.sources.iter().filter_map(|&value| ir.defining_op(value));
        let ops = makers.chain(family.sinks.iter().map(|sink| sink.0));
        let mut members: Vec<usize> = ops.filter_map(|op| positions.get(&op).copied()).collect();
        members.sort_unstable();
        members.dedup();
        let accesses: Vec<Access> = members.into_iter().map(|at| accesses[at].clone()).collect();
        let mut closers = handle_users(ir, wiring, &accesses);
        closers.retain(|&op| ir.is(op, "tf.TensorArrayCloseV3"));
        lists.push(List { family, accesses, closers });
    }
    lists
}

/// The ops that take the handle of a tensor array which one of `accesses` makes.
fn handle_users(ir: &Ir, wiring: &Wiring, accesses: &[Access]) -> Vec<Op> {
    let makers = accesses.iter().filter(|access| ir.is(access.op, "tf.TensorArrayV3"));
    let handles = makers.filter_map(|access| ir.result(access.op));
    let sinks = handles.flat_map(|handle| wiring.family(ir, handle, &|_| Vec::new()).sinks);
    sinks.map(|sink| sink.0).collect()
}

/// Checks that nothing but the known accesses makes the list or looks at it.
fn check_ends(ir: &Ir, wiring: &Wiring, list: &List) -> Result<(), Obstacle> {
    let by_op: FxHashMap<Op, &Access> = list.accesses.iter().map(|it| (it.op, it)).collect();
    let is_made = |&value: &Value| {
        let maker = ir.defining_op(value).and_then(|op| by_op.get(&op));
        maker.is_some_and(|access| access.output == Some(value))
    };
    if !list.family.sources.iter().all(is_made) {
        return Err("the list comes from an input, a variable or an op that has no builtin");
    }
    let is_read = |&(op, at): &(Op, usize)| {
        by_op.get(&op).is_some_and(|access| match access.action {
            Action::Add(_) => true,
            _ if ir.name(op).starts_with("tf.TensorArray") => at + 1 == ir.operands(op).len(),
            _ => at == 0 && access.input.is_some(),
        })
    };
    let is_known = |op: &Op| by_op.contains_key(op) || list.closers.contains(op);
    if !list.family.sinks.iter().all(is_read)
        || !handle_users(ir, wiring, &list.accesses).iter().all(is_known)
    {
        return Err("the list goes to an output, a variable or an op that has no builtin");
    }
    // A tensor array changes in place, and only its flow value shows who sees a change.
    let is_hidden_write = |access: &Access| {
        ir.name(access.op).starts_with("tf.TensorArray")
            && access.input.is_some()
            && access.output.is_some_and(|flow| !ir.is_used(flow))
    };
    let is_observed = list.accesses.iter().any(|access| access.output.is_none());
    if is_observed && list.accesses.iter().any(is_hidden_write) {
        return Err("the array is written without handing on its flow value");
    }
    Ok(())
}
