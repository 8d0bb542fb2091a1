//! Which integer kernel runs which op. Quantized operands and results are tensors of steps.

mod layers;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::node::{Dense, Node, fits};
use tfmill_ir::{DType, Result, Tensor, View, ensure, require};
use tfmill_kernels::shape;
use tfmill_tfl::options::takes_power_of_two_path;
use tfmill_tfl::{self as tfl, Property, Role};
use tfmill_vector_kernels::integer::{self, Curve, Pairwise, Sampling, Softmax, Table};
use tfmill_vector_kernels::{Arithmetic, Bounds, Fold};

/// `None` where there is no kernel. It fails where the reference kernel fails on these values.
pub fn run(n: &Node) -> Result<Option<Vec<Tensor>>> {
    let any = |operand, is_bad: fn(&[i16]) -> bool| {
        n.steps(operand).is_some_and(|(elements, ..)| is_bad(&elements))
    };
    match n.name() {
        tfl::Rsqrt::NAME | tfl::Sqrt::NAME => {
            ensure!(!any(0, |x| x.iter().any(|&x| x < 0)), "fails on a negative quantized value");
        }
        tfl::Div::NAME => {
            ensure!(!any(1, |y| y.contains(&0)), "fails on a divisor that is rounded to 0")
        }
        tfl::Softmax::NAME => {
            let shares = softmax(n, |it, x, width| Some(it.shares(x, width)));
            let aborts =
                "aborts the reference kernels on a row whose largest share is 1/512 or less";
            return Ok(shares.map(|shares| shares.map(|it| vec![it]).ok_or(aborts)).transpose()?);
        }
        _ => {}
    }
    Ok(single(n).map(|result| vec![result]).or_else(|| on_steps(n)))
}

fn single(n: &Node) -> Option<Tensor> {
    require!(!n.is_tf());
    if let Some(Role::Layer(layer)) = Role::of(n.ir, n.op) {
        return layers::run(n, layer);
    }
    match n.name() {
        tfl::BatchMatMul::NAME => layers::matmul(n),
        tfl::MaxPool2d::NAME => layers::pool(n, integer::max_pool),
        tfl::AveragePool2d::NAME => layers::pool(n, integer::average_pool),
        tfl::Sum::NAME => reduce(n, Fold::Sum),
        tfl::Mean::NAME => reduce(n, Fold::Mean),
        tfl::ReduceMax::NAME => reduce(n, Fold::Max),
        tfl::LogSoftmax::NAME => softmax(n, |it, x, width| it.logarithms(x, width).map(Some))?,
        tfl::L2Normalization::NAME => l2_normalize(n),
        tfl::ResizeBilinear::NAME => resize(n),
        tfl::Quantize::NAME => quantize(n).or_else(|| unary(n, Curve::Requantize)),
        tfl::HardSwish::NAME if n.operand_steps(0)?.is_wide() => None,
        tfl::Add::NAME => binary(n, Arithmetic::Add),
        tfl::Div::NAME => binary(n, Arithmetic::Div),
        tfl::Maximum::NAME if n.keeps_grid() => binary(n, Arithmetic::Max),
        tfl::Minimum::NAME if n.keeps_grid() => binary(n, Arithmetic::Min),
        tfl::Mul::NAME => binary(n, Arithmetic::Mul),
        tfl::Prelu::NAME => binary(n, Arithmetic::Prelu),
        tfl::SquaredDifference::NAME => binary(n, Arithmetic::SquaredDifference),
        tfl::Sub::NAME => binary(n, Arithmetic::Sub),
        tfl::Equal::NAME => compare(n, &[Equal]),
        tfl::Greater::NAME => compare(n, &[Greater]),
        tfl::GreaterEqual::NAME => compare(n, &[Greater, Equal]),
        tfl::Less::NAME => compare(n, &[Less]),
        tfl::LessEqual::NAME => compare(n, &[Less, Equal]),
        tfl::NotEqual::NAME => compare(n, &[Less, Greater]),
        _ => unary(n, super::curves::of(n)?.integer?),
    }
}

/// Picking steps is picking real numbers, so the plain kernels do that.
fn on_steps(n: &Node) -> Option<Vec<Tensor>> {
    if Property::ReadsOnlyShape.holds(n.ir, n.op) {
        return n.eval();
    }
    require!(Role::of(n.ir, n.op) == Some(Role::Picks) && n.keeps_grid());
    require!(n.bounds().is_some_and(|Bounds(low, _)| low.is_infinite()));
    let results = super::run(n).or_else(|| n.eval())?;
    // A kernel that casts to the type of its result gives whole numbers in float.
    let steps = |result: Tensor| match Dense::<f32>::of(&result) {
        Some(whole) => {
            let unscaled = integer::Steps { scale: 1.0, ..n.result_steps()? };
            Some(Tensor::from_vec(result.shape(), unscaled.nearest(&whole)))
        }
        None => Some(result).filter(|it| it.dtype() == DType::I16),
    };
    results.into_iter().map(steps).collect()
}

fn quantize(n: &Node) -> Option<Tensor> {
    let (elements, x) = n.floats(0)?;
    Some(Tensor::from_vec(x.shape(), n.result_steps()?.quantize(&elements)))
}

fn unary(n: &Node, curve: Curve) -> Option<Tensor> {
    let (elements, x, given) = n.steps(0)?;
    let table = n.prepared(|| true, || Some(Table::new(curve, given, n.result_steps()?)))?;
    Some(Tensor::from_vec(x.shape(), table.apply(&elements)))
}

fn pairwise<T: tfmill_tensor::Element>(
    n: &Node,
    compute: impl FnOnce(&Pairwise) -> Vec<T>,
) -> Option<Tensor> {
    let ((lhs, x, left), (rhs, y, right)) = (n.steps(0)?, n.steps(1)?);
    let shape = tfmill_tensor::broadcast_shapes(x.shape(), y.shape()).ok().filter(|it| fits(it))?;
    require!(left.is_wide() == right.is_wide());
    let operands = [(&*lhs, x.shape()), (&*rhs, y.shape())];
    let elements = compute(&Pairwise { operands, steps: [left, right], shape: &shape });
    Some(Tensor::from_vec(&shape, elements))
}

fn binary(n: &Node, how: Arithmetic) -> Option<Tensor> {
    let result = n.result_steps()?.within(n.bounds()?);
    let is_wide = n.result_steps()?.is_wide();
    pairwise(n, |pair| {
        let scales = [pair.steps[0].scale, pair.steps[1].scale, result.scale].map(f64::from);
        integer::combine(how, pair, result, is_wide && takes_power_of_two_path(n.ir, n.op, &scales))
    })
}

fn compare(n: &Node, orders: &[Ordering]) -> Option<Tensor> {
    pairwise(n, |pair| integer::compare(pair, orders))
}

fn reduce(n: &Node, how: Fold) -> Option<Tensor> {
    require!(how != Fold::Max || n.keeps_grid());
    let ((_, x, given), result) = (n.steps(0)?, n.result_steps()?);
    let mut axes = shape::axes(&n.ints(1)?, x.rank()).ok()?;
    axes.sort_unstable();
    axes.dedup();
    // The other axes that lie between the reduced ones move in front of those.
    let end = axes.last().map_or(0, |last| last + 1);
    let outer: Vec<_> = (0..end).filter(|axis| !axes.contains(axis)).collect();
    let parts = [outer, axes.clone(), (end..x.rank()).collect()];
    let elements = Dense::of(&x.transpose(&parts.concat()).ok()?)?;
    let sizes = parts.map(|part| part.iter().map(|&axis| x.shape()[axis]).product());
    let shape = shape::sizes(&shape::reduce(&x.dims(), &axes, n.flag("keep_dims"))).ok()?;
    fits(&shape)
        .then(|| Tensor::from_vec(&shape, integer::reduce(how, (&elements, given), sizes, result)))
}

/// `compute` gives `None` if it has no kernel, and `Some(None)` if that aborts.
fn softmax(
    n: &Node,
    compute: impl FnOnce(&Softmax, &[i16], usize) -> Option<Option<Vec<i16>>>,
) -> Option<Option<Tensor>> {
    let ((elements, x, given), beta) = (n.steps(0)?, n.get("beta").unwrap_or(1.0));
    let softmax = n.prepared(|| true, || Some(Softmax::new(given, beta, n.result_steps()?)))?;
    Some(
        compute(&softmax, &elements, *x.shape().last()?)?.map(|it| Tensor::from_vec(x.shape(), it)),
    )
}

fn l2_normalize(n: &Node) -> Option<Tensor> {
    let ((elements, x, _), result) = (n.steps(0)?, n.result_steps().filter(|it| !it.is_wide())?);
    Some(Tensor::from_vec(x.shape(), integer::l2_normalize(&elements, *x.shape().last()?, result)))
}

fn resize(n: &Node) -> Option<Tensor> {
    let ((elements, x, steps), target) = (n.steps(0)?, shape::sizes(&n.ints(1)?).ok()?);
    let (sizes, target): ([usize; 4], [usize; 2]) =
        (x.shape().try_into().ok()?, target.try_into().ok()?);
    let shape = [sizes[0], target[0], target[1], sizes[3]];
    require!(n.keeps_grid() && fits(&shape) && !x.is_empty());
    let sampling = Sampling {
        aligns_corners: n.flag("align_corners"),
        at_centres: n.flag("half_pixel_centers"),
    };
    Some(Tensor::from_vec(
        &shape,
        integer::interpolate((&elements, steps), sizes, target, sampling),
    ))
}
