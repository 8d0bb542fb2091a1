//! Leaving broadcasts to the element-wise kernels, which do them without a copy.

use tfmill_ir::{Ir, Op, OpState, Tensor, Type, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, options, rules};
use tfmill_tfl::*;

use crate::matching::*;

options! {
    pub struct OptimizeBroadcastLikeOptions {
        /// Assume that an open size of the other operand is the one broadcast to
        unsafe_fuse_dynamic_shaped_broadcast: bool = false,
    }
}

pub static OPTIMIZE_BROADCAST_LIKE: Pass<OptimizeBroadcastLikeOptions> = Pass::on_functions(
    "tfl-optimize-broadcast-like",
    "Removes or delays broadcasts and fills in front of element-wise ops",
    |ir, function, run| {
        let trusting = run.options.unsafe_fuse_dynamic_shaped_broadcast;
        Greedy::new(&[RULES, if trusting { OPEN_SIZES } else { &[] }]).run(ir, function)
    },
);

static RULES: &[Rule] = rules![
    _ => |rw, op| absorb(rw, op, BROADCAST, OpenSizes::Doubted),
    _ => |rw, op| absorb(rw, op, unsplat, OpenSizes::Doubted),
    _ => compute_before_broadcasting,
    Sum => sum_before_broadcasting,
    BatchMatMul => repeat_matrices_implicitly,
];

static OPEN_SIZES: &[Rule] = rules![_ => |rw, op| absorb(rw, op, BROADCAST, OpenSizes::Trusted)];

/// Kernels that broadcast more axes are slow enough for a constant to be worth its size.
const MAX_SPLAT_RANK: usize = 4;

/// Finds or makes a smaller value that broadcasts to this one.
type Source = fn(&mut Rewriter, Value) -> Option<Value>;

const BROADCAST: Source = |rw, value| unbroadcast(rw, value);

/// Whether an open size of one operand is taken to be the size that another was broadcast to.
#[derive(PartialEq)]
enum OpenSizes {
    Trusted,
    Doubted,
}

fn unsplat(rw: &mut Rewriter, value: Value) -> Option<Value> {
    let constant =
        rw.const_tensor(value).filter(|it| it.len() > 1 && it.rank() <= MAX_SPLAT_RANK)?;
    require!(rw.ty(value) == Type::of(&constant));
    Some(rw.constant(Tensor::splat(constant.dtype(), &[], constant.as_splat()?).ok()?))
}

/// x + tile(y)  =>  x + y, if only axes of size 1 are repeated.
pub fn absorb_tile(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let untile = |rw: &mut Rewriter, value| {
        let input = rw.def_as::<Tile>(value)?.input;
        let (before, after) = (rw.shape(input)?, rw.shape(value)?);
        let is_broadcast = before.iter().zip(after).all(|(&a, &b)| a == 1 || (a == b && a > 0));
        (before.len() == after.len() && is_broadcast).then_some(input)
    };
    absorb(rw, op, untile, OpenSizes::Doubted)
}

/// Whether `op` broadcasts its operands, or is a select that may as well.
fn broadcasts(ir: &Ir, op: Op) -> bool {
    let is_plain_select =
        || ir.view(op).is_some_and(|it: Select| ir.rank(it.condition) == ir.rank(it.x));
    family(ir, op) == Family::Elementwise || is_plain_select()
}

fn common_shape(ir: &Ir, values: &[Value]) -> Option<Vec<i64>> {
    values.iter().try_fold(Vec::new(), |common, &it| shape::broadcast(&common, ir.shape(it)?).ok())
}

fn broadcasting(rw: &Rewriter, op: Op, position: usize, operand: Value) -> OpState {
    let state = with_operands(rw, op, &[(position, operand)]);
    if rw.is(op, Select::NAME) { OpState { name: SelectV2::NAME, ..state } } else { state }
}

/// Replaces an operand by its `source`, if the other operands give the result its shape anyway.
fn absorb(rw: &mut Rewriter, op: Op, source: Source, open_sizes: OpenSizes) -> Option<Value> {
    require!(rw.operands(op).len() > 1 && broadcasts(rw, op));
    let result = rw
        .root_type()
        .shape()
        .filter(|it| open_sizes == OpenSizes::Trusted || shape::is_static(it))?;
    let (position, smaller) = (0..rw.operands(op).len()).find_map(|position| {
        let mut operands = rw.operands(op).to_vec();
        operands[position] = source(rw, operands[position])?;
        (common_shape(rw, &operands)? == result).then_some((position, operands[position]))
    })?;
    let absorbed = rw.emit_as(rw.root_type(), broadcasting(rw, op, position, smaller));
    if_runnable(rw, absorbed)
}

/// f(broadcast(x), y)  =>  broadcast(f(x, y)), which computes less and may meet another operand
/// of the full shape.
fn compute_before_broadcasting(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let dequantizes = rw.view(op).is_some_and(|it: Dequantize| !is_per_axis(rw.ty(it.input)));
    require!(
        (family(rw, op) == Family::Elementwise || dequantizes) && rw.root_type().quant().is_none()
    );
    let result = rw.root_type().shape().filter(|result| shape::is_static(result))?;
    let (position, broadcast) =
        rw.operands(op).iter().enumerate().find_map(|(position, &operand)| {
            require!(rw.shape(operand)? == result);
            Some((position, rw.single_use_def::<BroadcastTo>(operand)?))
        })?;
    let state = broadcasting(rw, op, position, broadcast.input);
    let smaller = common_shape(rw, &state.operands).filter(|smaller| smaller != result)?;
    let input = rw.emit_as(rw.root_type().with_shape(&smaller), state);
    let input = if_runnable(rw, input)?;
    let spread = rw.emit_as(rw.root_type(), BroadcastTo { input, ..broadcast });
    check_runtime(rw, rw.defining_op(spread)?).ok().map(|()| spread)
}

/// matmul(x, broadcast(y))  =>  matmul(x, y), if x has the batch that y was repeated for.
fn repeat_matrices_implicitly(rw: &mut Rewriter, product: BatchMatMul) -> Option<Value> {
    let batch = |value| Some(rw.shape(value)?.split_last_chunk::<2>()?.0);
    let wanted = batch(rw.result(rw.root())?).filter(|batch| shape::is_static(batch))?;
    let (side, source) = [(0, product.x, product.y), (1, product.y, product.x)]
        .into_iter()
        .find_map(|(side, value, other)| {
            let source = rw.def_as::<BroadcastTo>(value)?.input;
            let matrix = rw.shape(source)?.last_chunk::<2>().filter(|it| shape::is_static(*it))?;
            require!(rw.shape(value)?.ends_with(matrix));
            (shape::broadcast(batch(source)?, batch(other)?).ok()? == wanted)
                .then_some((side, source))
        })?;
    let product = rw.emit_as(rw.root_type(), with_operands(rw, rw.root(), &[(side, source)]));
    if_runnable(rw, product)
}

/// sum(broadcast(x))  =>  broadcast(sum(x)), if the summed axes were not broadcast.
fn sum_before_broadcasting(rw: &mut Rewriter, sum: Sum) -> Option<Value> {
    let x = rw.single_use_def::<BroadcastTo>(sum.input)?.input;
    let (before, after, result) = (rw.shape(x)?, rw.shape(sum.input)?, rw.root_type().shape()?);
    require!(before.len() == after.len() && shape::is_static(after) && shape::is_static(result));
    let axes = shape::axes(&rw.const_ints(sum.axes)?, after.len()).ok()?;
    require!(axes.iter().all(|&axis| before[axis] == after[axis]));
    let input = rw.emit_to(rw.root_type().element(), Sum { input: x, ..sum });
    let shape = build::ints(rw, result)?;
    Some(rw.emit(BroadcastTo { input, shape }))
}
