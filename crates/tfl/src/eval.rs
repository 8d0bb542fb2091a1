//! The values of ops whose operands are known. Quantized ops are not evaluated.

use std::cmp::Ordering;

use tfmill_ir::{DType, Query, Scalar, Tensor, Type, View, require};
use tfmill_kernels::elementwise::{self, Binary, Comparison, Unary};
use tfmill_kernels::reduce::{self, Reduction};
use tfmill_kernels::{Result, generate, index, linalg, movement, shape};
use tfmill_tensor::BinaryOp;

use crate::{ACTIVATION, Activation, MirrorMode, Select, Spec, WeightsFormat, infer};

type Values = Option<Vec<Tensor>>;

fn input(q: &Query, operand: usize) -> Option<Tensor> {
    require!(q.ty(operand)?.quant().is_none());
    require!(q.result_type(0).is_none_or(|result| result.quant().is_none()));
    q.constant(operand)
}

fn inputs(q: &Query) -> Option<Vec<Tensor>> {
    (0..q.operand_count()).map(|operand| input(q, operand)).collect()
}

fn one(tensor: Result<Tensor>) -> Values {
    Some(vec![tensor.ok()?])
}

fn result_dtype(q: &Query) -> Option<DType> {
    q.result_type(0)?.dtype()
}

fn clamped(x: Tensor, low: f64, high: f64) -> Result<Tensor> {
    let mut bounds = [(BinaryOp::Max, low), (BinaryOp::Min, high)].into_iter();
    bounds.try_fold(x, |x, (op, bound)| match bound.is_finite() {
        true => x.zip(op, &Tensor::splat(x.dtype(), &[], Scalar::Float(bound))?),
        false => Ok(x),
    })
}

/// Applies the op's fused activation, if it has one.
fn activated(q: &Query, x: Result<Tensor>) -> Values {
    let (low, high) = q.get(ACTIVATION).unwrap_or(Activation::None).bounds()?;
    one(clamped(x.ok()?, low, high))
}

/// Gives `x` the result's shape where that is static, as the kernels do that only count elements.
fn as_declared(q: &Query, x: Tensor) -> Result<Tensor> {
    q.result_type(0).and_then(Type::static_shape).map_or(Ok(x.clone()), |shape| x.reshape(&shape))
}

pub fn unary(q: &Query, op: Unary) -> Values {
    one(elementwise::unary(op, &input(q, 0)?))
}

/// For an op whose [`Spec`] says what it `clamps` to.
pub fn clamp(q: &Query) -> Values {
    let (low, high) = Spec::of(q.ir, q.op)?.clamps?;
    one(clamped(input(q, 0)?, low, high))
}

/// Applies a function to each real element.
pub fn map(q: &Query, function: impl Fn(f64) -> f64) -> Values {
    let x = input(q, 0)?;
    one(elementwise::map(&[&x], x.dtype(), &|x| Ok(Scalar::Float(function(x[0].parts().0)))))
}

pub fn zeros_like(q: &Query) -> Values {
    let shape = input(q, 0)?.shape().to_vec();
    one(generate::zeros(result_dtype(q)?, &shape))
}

pub fn cast(q: &Query) -> Values {
    one(input(q, 0)?.cast(result_dtype(q)?))
}

pub fn bitcast(q: &Query) -> Values {
    one(elementwise::bitcast(&input(q, 0)?, result_dtype(q)?))
}

/// Combines all the operands in turn.
pub fn binary(q: &Query, op: Binary) -> Values {
    let mut operands = inputs(q)?.into_iter();
    let first = operands.next()?;
    activated(q, operands.try_fold(first, |a, b| elementwise::binary(op, &a, &b)))
}

pub fn compare(q: &Query, comparison: Comparison) -> Values {
    one(elementwise::compare(comparison, &input(q, 0)?, &input(q, 1)?))
}

pub fn select(q: &Query) -> Values {
    let [mut condition, x, y] = inputs(q)?.try_into().ok()?;
    if q.ir.is(q.op, Select::NAME) && condition.rank() == 1 && x.rank() > 1 {
        let mut column = vec![1; x.rank()];
        column[0] = condition.len();
        condition = condition.reshape(&column).ok()?;
    }
    one(elementwise::select(&condition, &x, &y))
}

pub fn fully_connected(q: &Query) -> Values {
    require!(q.get("weights_format") == Some(WeightsFormat::Default));
    require!(q.ir.results(q.op).len() == 1);
    let (x, filter) = (input(q, 0)?, input(q, 1)?);
    require!(x.dtype() == filter.dtype());
    let rows = movement::reshape(&x, &[-1, *filter.dims().get(1)?]).ok()?;
    let mut product = linalg::matmul(&rows, &filter, false, true).ok()?;
    if q.ty(2).is_some_and(Type::is_tensor) {
        product = product.zip(BinaryOp::Add, &input(q, 2)?).ok()?;
    }
    let shape = infer::fully_connected(q)?[0].static_shape()?;
    activated(q, as_declared(q, product.reshape(&shape).ok()?))
}

pub fn batch_matmul(q: &Query) -> Values {
    require!(q.element(0)?.is_float());
    one(linalg::matmul(&input(q, 0)?, &input(q, 1)?, q.flag("adj_x"), q.flag("adj_y")))
}

pub fn reduce(q: &Query, reduction: Reduction) -> Values {
    one(reduce::reduce(reduction, &input(q, 0)?, &q.ints(1)?, q.flag("keep_dims")))
}

pub fn arg_extreme(q: &Query, wanted: Ordering) -> Values {
    one(reduce::arg_extreme(wanted, &input(q, 0)?, q.int(1)?, result_dtype(q)?))
}

pub fn cumsum(q: &Query) -> Values {
    let (exclusive, reverse) = (q.flag("exclusive"), q.flag("reverse"));
    one(reduce::scan(Reduction::Sum, &input(q, 0)?, q.int(1)?, exclusive, reverse))
}

pub fn shape(q: &Query) -> Values {
    let sizes = q.shape(0).filter(|sizes| shape::is_static(sizes))?;
    one(generate::integers(result_dtype(q)?, &[sizes.len()], sizes))
}

pub fn rank(q: &Query) -> Values {
    let rank = generate::integers(result_dtype(q)?, &[], &[q.shape(0)?.len() as i64]);
    one(as_declared(q, rank.ok()?))
}

pub fn broadcast_args(q: &Query) -> Values {
    let sizes = shape::broadcast(&q.ints(0)?, &q.ints(1)?).ok()?;
    one(generate::integers(result_dtype(q)?, &[sizes.len()], &sizes))
}

/// For every op that only changes the shape.
pub fn reshape(q: &Query) -> Values {
    let x = input(q, 0)?;
    let inferred = q.infer().and_then(|types| types.first()?.static_shape());
    one(x.reshape(&inferred.or_else(|| q.result_type(0)?.static_shape())?))
}

pub fn transpose(q: &Query) -> Values {
    one(movement::transpose(&input(q, 0)?, &q.ints(1)?))
}

pub fn broadcast_to(q: &Query, sizes: usize, value: usize) -> Values {
    one(input(q, value)?.broadcast_to(&shape::sizes(&q.ints(sizes)?).ok()?))
}

pub fn tile(q: &Query) -> Values {
    one(movement::tile(&input(q, 0)?, &q.ints(1)?))
}

pub fn concatenation(q: &Query) -> Values {
    activated(q, movement::concat(&inputs(q)?, q.get("axis")?))
}

pub fn pack(q: &Query) -> Values {
    one(movement::pack(&inputs(q)?, q.get("axis")?))
}

pub fn unpack(q: &Query) -> Values {
    movement::unpack(&input(q, 0)?, q.get("axis")?, q.get("num")?).ok()
}

pub fn split(q: &Query) -> Values {
    let (value, axis) = infer::split_operands(q);
    let (x, axis) = (input(q, value)?, q.int(axis)?);
    let sizes = infer::split_sizes(q, Type::of(&x).dim(axis)?).ok()?;
    require!(shape::is_static(&sizes));
    movement::split(&x, axis, &sizes).ok()
}

pub fn slice(q: &Query) -> Values {
    one(movement::slice(&input(q, 0)?, &q.ints(1)?, &q.ints(2)?))
}

pub fn strided_slice(q: &Query) -> Values {
    let x = input(q, 0)?;
    one(infer::strided_slice_of(q)?.apply(&x))
}

pub fn pad(q: &Query) -> Values {
    let x = input(q, 0)?;
    let value = match q.operand_count() {
        2 => generate::zero(x.dtype()),
        _ => generate::only_element(&input(q, 2)?).ok()?,
    };
    one(movement::pad(&x, &q.ints(1)?, &value))
}

pub fn mirror_pad(q: &Query) -> Values {
    let symmetric = q.get::<MirrorMode>("mode")? == MirrorMode::Symmetric;
    one(movement::mirror_pad(&input(q, 0)?, &q.ints(1)?, symmetric))
}

pub fn reverse(q: &Query) -> Values {
    let x = input(q, 0)?;
    one(x.reverse(&shape::axes(&q.ints(1)?, x.rank()).ok()?))
}

pub fn gather(q: &Query) -> Values {
    let batch_dims = q.get("batch_dims").unwrap_or(0);
    one(index::gather(&input(q, 0)?, &input(q, 1)?, q.get("axis")?, batch_dims))
}

pub fn gather_nd(q: &Query) -> Values {
    one(index::gather_nd(&input(q, 0)?, &input(q, 1)?))
}

pub fn embedding_lookup(q: &Query) -> Values {
    one(index::gather(&input(q, 1)?, &input(q, 0)?, 0, 0))
}

pub fn scatter_nd(q: &Query) -> Values {
    let (indices, updates) = (input(q, 0)?, input(q, 1)?);
    let base = generate::zeros(updates.dtype(), &shape::sizes(&q.ints(2)?).ok()?).ok()?;
    one(index::scatter_nd(&base, &indices, &updates, Some(BinaryOp::Add)))
}

pub fn nonzero(q: &Query) -> Values {
    Some(vec![index::nonzero(&input(q, 0)?)])
}

pub fn one_hot(q: &Query) -> Values {
    let depth = q.int(1)?.try_into().ok()?;
    one(index::one_hot(&input(q, 0)?, depth, q.get("axis")?, &input(q, 2)?, &input(q, 3)?))
}

pub fn range(q: &Query) -> Values {
    one(generate::range(&input(q, 0)?, &input(q, 1)?, &input(q, 2)?))
}
