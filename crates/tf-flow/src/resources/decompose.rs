//! Spelling out the ops that work on a variable as a read, pure ops and an assignment.

use super::optimizers;
use crate::calls::mentioned_functions;
use tfmill_ir::{Ir, Name, Op, Result, Type, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

/// The rules that leave `tf.ReadVariableOp` and `tf.AssignVariableOp` as a variable's only users.
pub static DECOMPOSITIONS: &[&[Rule]] = &[ACCESSES, optimizers::RULES];

pub static DECOMPOSE_RESOURCE_OPS: Pass = Pass::on_functions(
    "tf-device-decompose-resource-ops",
    "Turns updates, gathers and optimizer steps on variables into reads and assignments",
    |ir, function, _| decompose(ir, function),
);

pub static DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS: Pass = Pass::on_module(
    "tf-device-decompose-resource-ops-in-cluster",
    "Decomposes resource ops in device clusters and in the functions that those reach",
    |ir, module, _| {
        let clusters = ir.find_all(module, "tf_device.cluster");
        let called: Vec<Op> = clusters.iter().flat_map(|&op| mentioned_functions(ir, op)).collect();
        let roots = [clusters, ir.reachable_symbols(&called)].concat();
        roots.into_iter().try_for_each(|root| decompose(ir, root))
    },
);

fn decompose(ir: &mut Ir, root: Op) -> Result {
    Greedy { fold: false, ..Greedy::new(&[ACCESSES, optimizers::RULES, FOR_XLA]) }.run(ir, root)
}

const ACCESSES: &[Rule] = formulas![
    "tf.AssignAddVariableOp" => |op| update(op, |old, [delta]| old + delta),
    "tf.AssignSubVariableOp" => |op| update(op, |old, [delta]| old - delta),
    "tf.ResourceGather" => gather,
    "tf.ResourceGatherNd" => gather_nd,
    "tf.ResourceScatterAdd" => |op| scatter_rows(op, "tf.TensorScatterAdd"),
    "tf.ResourceScatterSub" => |op| scatter_rows(op, "tf.TensorScatterSub"),
    "tf.ResourceScatterMin" => |op| scatter_rows(op, "tf.TensorScatterMin"),
    "tf.ResourceScatterMax" => |op| scatter_rows(op, "tf.TensorScatterMax"),
    "tf.ResourceScatterUpdate" => |op| scatter_rows(op, "tf.TensorScatterUpdate"),
    "tf.ResourceScatterNdAdd" => |op| scatter(op, "tf.TensorScatterAdd"),
    "tf.ResourceScatterNdSub" => |op| scatter(op, "tf.TensorScatterSub"),
    "tf.ResourceScatterNdMin" => |op| scatter(op, "tf.TensorScatterMin"),
    "tf.ResourceScatterNdMax" => |op| scatter(op, "tf.TensorScatterMax"),
    "tf.ResourceScatterNdUpdate" => |op| scatter(op, "tf.TensorScatterUpdate"),
    "tf.ResourceStridedSliceAssign" => assign_slice,
    "tf.VariableShape" => shape,
    "tf.RngReadAndSkip" => skip_random_numbers,
];

/// XLA orders collectives by itself, and has no use for their tokens.
const FOR_XLA: &[Rule] = rules!["tf.CollectiveReduceV2" => drop_ordering_tokens];

fn drop_ordering_tokens(rw: &mut Rewriter, op: Op) -> Option<()> {
    let tokens = rw.operand_ranges(op)?.pop().filter(|tokens| !tokens.is_empty())?;
    rw.retain_operands(op, |index| index < tokens.start);
    rw.remove_attr(op, "Nordering_token");
    Some(())
}

/// What a rule gives for an op without results.
pub(super) type Done<'g> = Option<[Expr<'g>; 0]>;

/// The value of a variable, whose elements are those of `like` if its handle does not say.
pub(super) fn read(handle: Expr, like: Type) -> Expr {
    let content = handle.ty().params().first().copied();
    handle.op("tf.ReadVariableOp", &[]).emit_as(content.unwrap_or(Type::unranked(like.element())))
}

pub(super) fn assign<'g>(assignments: &[(Expr<'g>, Expr<'g>)]) -> Done<'g> {
    for &(handle, value) in assignments {
        handle.op("tf.AssignVariableOp", &[value]).emit_all(&[]);
    }
    Some([])
}

/// Assigns to the first operand a function of its value and the other operands.
pub(super) fn update<'g, const N: usize>(
    op: Site<'g>,
    new: impl FnOnce(Expr<'g>, [Expr<'g>; N]) -> Expr<'g>,
) -> Done<'g> {
    let operands = op.operands();
    let (&handle, others) = operands.split_first()?;
    let old = read(handle, others.last()?.ty());
    assign(&[(handle, new(old, others.try_into().ok()?))])
}

fn gather(op: Site) -> Option<Expr> {
    let [handle, indices] = op.inputs()?;
    let (params, axis) = (read(handle, op.ty()), op.graph.long(op.get("batch_dims")?));
    Some(op.redo("tf.GatherV2", &[params, indices, axis]).emit_as(op.ty()))
}

fn gather_nd(op: Site) -> Option<Expr> {
    let [handle, indices] = op.inputs()?;
    Some(read(handle, op.ty()).op("tf.GatherNd", &[indices]).emit_as(op.ty()))
}

fn shape(op: Site) -> Option<Expr> {
    let [handle] = op.inputs()?;
    let &[content] = handle.ty().params() else { return None };
    Some(read(handle, content).op("tf.Shape", &[]).emit_as(op.ty()))
}

fn assign_slice(op: Site) -> Done {
    update(op, |old, [begin, end, strides, value]| {
        op.redo("tf.TensorStridedSliceUpdate", &[old, begin, end, strides, value]).emit_as(old.ty())
    })
}

fn scatter<'g>(op: Site<'g>, name: Name) -> Done<'g> {
    update(op, |old, [indices, updates]| op.redo(name, &[old, indices, updates]).emit_as(old.ty()))
}

fn scatter_rows<'g>(op: Site<'g>, name: Name) -> Done<'g> {
    update(op, |old, [rows, updates]| {
        old.op(name, &[rows.expand_dims(-1), updates]).emit_as(old.ty())
    })
}

const PHILOX: i64 = 1;
const THREEFRY: i64 = 2;
/// How far a generator's counter moves for each number that is asked of it.
const COUNTS_PER_NUMBER: f64 = 256.0;

/// A generator's state is its counter, low word first, and then its key.
fn skip_random_numbers(op: Site) -> Option<Expr> {
    let [handle, algorithm, delta] = op.inputs()?;
    let words = match algorithm.as_int()? {
        PHILOX => 2,
        THREEFRY => 1,
        _ => return None,
    };
    require!(handle.ty().params() == [Type::tensor(&[words + 1], Type::I64)]);
    require!(op.ty().has_compatible_shape(Type::tensor(&[3], Type::I64)));
    let state = read(handle, op.ty());
    let mut parts = state.unpack(0, words as usize + 1);
    let (low, step) = (parts[0].cast(Type::U64), delta * COUNTS_PER_NUMBER);
    let moved = low + step;
    parts[0] = moved.cast(Type::I64);
    if words == 2 {
        parts[1] = parts[1] + moved.less(low).cast(Type::I64);
    }
    assign(&[(handle, op.graph.pack(&parts, 0))]);
    Some(if words == 2 { state } else { state.pad(&[(0, 1)], 0.0) })
}
