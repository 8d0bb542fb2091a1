//! Moving transpositions along the graph until they meet their inverses.

use tfmill_ir::{Builder, Ir, Op, Tensor, Value, require};
use tfmill_kernels::{generate, shape};
use tfmill_tf::signature::Trait;
use tfmill_tf::signature_of;

use super::{Format, images, inverse, permuted, reordered, restore_after, set_format};

/// A `tf.Transpose` by a constant.
struct Transposition {
    source: Value,
    constant: Value,
    order: Vec<i64>,
}

fn transposition(ir: &Ir, op: Op) -> Option<Transposition> {
    let [source, constant] = ir.inputs(op).filter(|_| ir.is(op, "tf.Transpose"))?;
    let order = ir.const_ints(constant).filter(|order| {
        shape::is_static(order) && shape::permutation(order, order.len()).is_ok()
    })?;
    Some(Transposition { source, constant, order })
}

/// Whether `op` treats all axes alike, and its operands all have `rank` of them.
fn is_agnostic(ir: &Ir, op: Op, rank: usize) -> bool {
    let has_rank = ir.operands(op).iter().all(|&operand| ir.rank(operand) == Some(rank));
    has_rank && signature_of(ir, op).is_some_and(|signature| signature.has(Trait::LayoutAgnostic))
}

fn cancel(ir: &mut Ir, op: Op) {
    if transposition(ir, op).is_some_and(|it| ir.defined_by(it.source, "tf.Transpose").is_some()) {
        tfmill_rewrite::fold(ir, op);
    }
}

/// Cancels pairs of transpositions, and erases those that nothing uses, with their constants.
fn tidy(ir: &mut Ir, ops: &[Op]) {
    ops.iter().for_each(|&op| cancel(ir, op));
    for &op in ops.iter().rev() {
        if !ir.is_erased(op)
            && matches!(ir.name(op), "tf.Transpose" | "tf.Const")
            && ir.is_unused(op)
        {
            ir.erase(op);
        }
    }
}

pub fn hoist(ir: &mut Ir, function: Op) {
    for op in ir.descendants(function).into_iter().rev() {
        if !ir.is_erased(op) {
            hoist_above(ir, op);
        }
    }
    tidy(ir, &ir.descendants(function));
}

/// If all users of `op` transpose its result alike, transposes its operands instead.
fn hoist_above(ir: &mut Ir, op: Op) -> Option<()> {
    let result = ir.result(op)?;
    let users: Vec<Op> = ir.users(result).collect();
    let Transposition { constant, order, .. } = transposition(ir, *users.first()?)?;
    let is_alike = |&user: &Op| transposition(ir, user).is_some_and(|it| it.order == order);
    require!(is_agnostic(ir, op, order.len()) && users.iter().all(is_alike));

    let (definition, tensor) = (ir.defining_op(constant)?, ir.const_tensor(constant)?);
    let is_above = ir.block(definition) == ir.block(op) && ir.is_before(definition, op);
    let mut builder = Builder::before(ir, op);
    let constant = if is_above { constant } else { builder.constant_in("tf", tensor) };
    let mut operands = builder.operands(op).to_vec();
    operands.dedup();
    for operand in operands {
        let transposed = builder.apply("tf.Transpose", &[operand, constant]);
        builder.replace_uses_if(operand, transposed, |_, used| used.op == op);
    }
    ir.set_type(result, permuted(ir.ty(result), &order));
    users.into_iter().for_each(|user| tfmill_rewrite::replace_op(ir, user, &[result]));
    Some(())
}

pub fn sink(ir: &mut Ir, function: Op, rewrite_ops: bool) {
    for op in ir.descendants(function) {
        cancel(ir, op);
        while !ir.is_erased(op) && sink_below(ir, op, rewrite_ops).is_some() {}
    }
    tidy(ir, &ir.descendants(function));
}

/// Makes `op` take its operands as they were before a transposition.
fn sink_below(ir: &mut Ir, op: Op, rewrite_ops: bool) -> Option<()> {
    let before = |ir: &Ir, operand: Value| transposition(ir, ir.defining_op(operand)?);
    let Transposition { source, constant, order } = before(ir, ir.operand(op, 0)?)?;
    let mut restoring = Some(constant);
    if is_agnostic(ir, op, order.len()) {
        let source = |&operand: &Value| {
            before(ir, operand).filter(|it| it.order == order).map(|it| it.source)
        };
        let sources: Vec<Value> = ir.operands(op).iter().map(source).collect::<Option<_>>()?;
        ir.set_operands(op, &sources);
    } else {
        require!(rewrite_ops);
        match ir.name(op) {
            "tf.Pad" | "tf.PadV2" => set_second(
                ir,
                op,
                &reordered(&ir.const_ints(ir.operand(op, 1)?)?, &inverse(&order))?,
            )?,
            "tf.Mean" => {
                let axes = shape::axes(&ir.const_ints(ir.operand(op, 1)?)?, order.len()).ok()?;
                restoring = restoring.filter(|_| ir.flag(op, "keep_dims"));
                require!(restoring.is_some() || shape::reduce(&order, &axes, false).is_sorted());
                set_second(ir, op, &axes.into_iter().map(|axis| order[axis]).collect::<Vec<_>>())?;
            }
            "tf.MaxPool" | "tf.FusedBatchNormV3" => {
                let format = ir
                    .get::<Format>(op, "data_format")
                    .filter(|format| images(ir, op).is_some() && order == format.arrival())?;
                set_format(ir, op, format.other());
            }
            _ => return None,
        }
        ir.set_operand(op, 0, source);
    }
    restoring
        .map_or(Some(()), |restoring| restore_after(&mut Builder::after(ir, op), op, restoring))
}

/// Gives the constant second operand of `op` other elements.
fn set_second(ir: &mut Ir, op: Op, values: &[i64]) -> Option<()> {
    let old: Tensor = ir.const_tensor(ir.operand(op, 1)?)?;
    let new = Builder::before(ir, op)
        .constant_in("tf", generate::integers(old.dtype(), old.shape(), values).ok()?);
    ir.set_operand(op, 1, new);
    Some(())
}
