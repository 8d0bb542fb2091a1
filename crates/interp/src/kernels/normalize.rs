//! Reductions and normalizations.

use super::elementwise::combine;
use crate::node::{Floats, Node};
use tfmill_ir::{Tensor, require};
use tfmill_kernels::shape;
use tfmill_tf::image::Layout;
use tfmill_vector_kernels::{Arithmetic, Bounds, Fold};

/// Over axes that lie side by side.
pub fn reduce(n: &Node, how: Fold) -> Option<Tensor> {
    let (elements, x) = n.floats(0)?;
    let axes = shape::axes(&n.ints(1)?, x.rank()).ok()?;
    let (first, last) = (*axes.iter().min()?, *axes.iter().max()?);
    require!((first..=last).all(|axis| axes.contains(&axis)));
    let parts = [&x.shape()[..first], &x.shape()[first..=last], &x.shape()[last + 1..]];
    let shape = shape::sizes(&shape::reduce(&x.dims(), &axes, n.flag("keep_dims"))).ok()?;
    Some(Tensor::from_vec(
        &shape,
        tfmill_vector_kernels::fold(how, &elements, parts.map(|part| part.iter().product())),
    ))
}

pub fn softmax(n: &Node, logarithm: bool) -> Option<Tensor> {
    let ((elements, x), beta) = (n.floats(0)?, n.get("beta").unwrap_or(1.0));
    Some(Tensor::from_vec(
        x.shape(),
        tfmill_vector_kernels::softmax(&elements, *x.shape().last()?, beta, logarithm),
    ))
}

/// Multiplies each element by what `factor` makes of its row and its place in that.
fn scale_rows(n: &Node, factors: impl Fn(&[f32]) -> Vec<f32>) -> Option<Tensor> {
    let (elements, x) = n.floats(0)?;
    let factors = elements.chunks((*x.shape().last()?).max(1)).flat_map(factors).collect();
    combine(Arithmetic::Mul, &x, &Tensor::from_vec(x.shape(), factors), n.bounds()?)
}

pub fn l2(n: &Node) -> Option<Tensor> {
    scale_rows(n, |row| {
        vec![1.0 / tfmill_vector_kernels::dot(row, row).sqrt().max(1e-6); row.len()]
    })
}

pub fn local_response(n: &Node) -> Option<Tensor> {
    let radius: usize = n.get("radius").or(n.get("depth_radius"))?;
    let (bias, alpha, beta): (f32, f32, f32) = (n.get("bias")?, n.get("alpha")?, n.get("beta")?);
    scale_rows(n, |row| {
        let near = |at: usize| &row[at.saturating_sub(radius)..row.len().min(at + radius + 1)];
        (0..row.len())
            .map(|at| (bias + alpha * tfmill_vector_kernels::dot(near(at), near(at))).powf(-beta))
            .collect()
    })
}

/// At inference, the results after the first only repeat the statistics.
pub fn batch(n: &Node) -> Option<Vec<Tensor>> {
    let (x, epsilon) =
        (n.constant(0).filter(|_| !n.flag("is_training"))?, n.get::<f32>("epsilon")?);
    let mut column = vec![1; x.rank()];
    let axis = Layout::of(n.ir, n.op, x.rank())?.channel_axis();
    column[axis] = x.shape()[axis];
    let channels = |operand| n.constant(operand)?.reshape(&column).ok();
    let (scale, variance) = (Floats::of(&channels(1)?)?, Floats::of(&channels(4)?)?);
    let gains = scale
        .iter()
        .zip(variance.iter())
        .map(|(scale, variance)| scale / (variance + epsilon).sqrt());
    let centred = combine(Arithmetic::Sub, &x, &channels(3)?, Bounds::NONE)?;
    let scaled = combine(
        Arithmetic::Mul,
        &centred,
        &Tensor::from_vec(&column, gains.collect()),
        Bounds::NONE,
    )?;
    let y = combine(Arithmetic::Add, &scaled, &channels(2)?, Bounds::NONE)?;
    let statistics = [n.constant(3)?, n.constant(4)?].into_iter().cycle();
    Some([y].into_iter().chain(statistics).take(n.ir.results(n.op).len()).collect())
}
