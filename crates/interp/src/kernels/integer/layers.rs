//! Convolutions, pools and matrix products on integers.

use crate::kernels::layers::{Images, Matrices, dense_sizes, matrix, pool_window};
use crate::node::{Node, fits};
use crate::quantized::with_codes;
use tfmill_ir::{DType, QuantType, Tensor, Type, require};
use tfmill_tensor::Matrix;
use tfmill_tfl::{Layer, LayerKind, Role};
use tfmill_vector_kernels::Taps;
use tfmill_vector_kernels::integer::{self, Filter, Rescale, Rounding, Steps};

/// A layer's second operand, which may have a scale for each channel only if it is constant.
struct Weights {
    /// Steps in 16 bits, or signed bytes with no zero point.
    steps: Tensor,
    quant: &'static QuantType,
    is_wide: bool,
    is_constant: bool,
}

impl Weights {
    fn of(n: &Node) -> Option<Weights> {
        let value = n.ir.operand(n.op, 1)?;
        let (quant, codes) = (n.quantized.types.get(&value)?, n.quantized.codes(value));
        let axis = Role::of(n.ir, n.op)?.layer().map(|layer| layer.axis);
        require!(quant.axis().is_none() || quant.axis() == axis);
        let steps = match codes {
            Some(codes) if quant.signed && quant.bits <= 8 && quant.is_symmetric() => codes.clone(),
            Some(_) => n.quantized.constant_steps(value)?,
            None => n.constant(1).filter(|it| it.dtype() == DType::I16)?,
        };
        require!(fits(steps.shape()) && !steps.is_empty());
        Some(Weights { steps, quant, is_wide: quant.bits > 8, is_constant: codes.is_some() })
    }

    fn by_rows(&self) -> Option<Matrix> {
        matrix(&self.steps, true)
    }
}

/// The integers that the kernel adds to its sums, and whether those have only 32 bits.
fn bias(n: &Node, units: &[f64]) -> Option<(Vec<i64>, bool)> {
    let position = Role::of(n.ir, n.op)?.layer().map(|layer| layer.bias);
    let Some((position, held)) = position.and_then(|at| Some((at, n.constant(at)?))) else {
        return Some((vec![0; units.len()], n.get("quantized_bias_type") == Some(Type::I32)));
    };
    let value = n.ir.operand(n.op, position)?;
    let stored = n.quantized.codes(value).unwrap_or(&held).broadcast_to(&[units.len()]).ok()?;
    let steps =
        |real: Vec<f64>| real.iter().zip(units).map(|it| (it.0 / it.1).round() as i64).collect();
    let bits = n.quantized.types.get(&value).map_or(8 * held.dtype().size() as u32, |it| it.bits);
    Some((stored.to_i64s().or_else(|| stored.to_f64s().map(steps))?, bits <= 32))
}

/// Only a layer whose other operands are constant keeps what is made of them.
fn is_settled(n: &Node, weights: &Weights) -> bool {
    let bias =
        Role::of(n.ir, n.op).and_then(Role::layer).and_then(|it| n.ir.operand(n.op, it.bias));
    weights.is_constant
        && bias.is_none_or(|bias| n.ir.ty(bias) == Type::NONE || n.ir.constant_attr(bias).is_some())
}

fn rescale(
    n: &Node,
    input: Steps,
    weights: &Weights,
    outputs: usize,
    groups: usize,
) -> Option<Rescale> {
    let grids = weights.quant.grids();
    require!(grids.len() == 1 || grids.len() == outputs);
    let result = n.result_steps()?.within(n.bounds()?);
    let scales = grids.iter().cycle().take(outputs).map(|grid| f64::from(grid.0 as f32));
    let units: Vec<_> = scales.map(|scale| f64::from(input.scale) * scale).collect();
    let (bias, is_narrow) = bias(n, &units)?;
    let gains = units.iter().map(|unit| unit / f64::from(result.scale));
    let rounding = if LayerKind::of(n.ir, n.op) == Some(LayerKind::Dense) {
        Rounding::Real
    } else {
        Rounding::Fixed
    };
    let is_wide = weights.is_wide || input.is_wide() && !is_narrow;
    Some(Rescale::new(
        &bias.into_iter().zip(gains).collect::<Vec<_>>(),
        groups,
        rounding,
        is_wide,
        result,
    ))
}

/// Multiplies the windows of `input` by the weights, which `as_matrix` lays out.
fn multiply(
    n: &Node,
    (input, given): (&[i16], Steps),
    taps: &Taps,
    weights: &Weights,
    (as_matrix, groups): (impl Fn(&Weights) -> Option<Matrix>, usize),
) -> Option<Vec<i16>> {
    let prepare = || {
        let matrix = as_matrix(weights)?;
        let rescale = rescale(n, given, weights, matrix.columns, groups)?;
        let filter = Filter::new(&matrix, groups, weights.is_wide);
        weights.steps.release();
        Some((filter, rescale, groups))
    };
    let layer = n.prepared(|| is_settled(n, weights), prepare).filter(|it| it.2 == groups)?;
    Some(integer::convolve(input, taps, &layer.0, &layer.1))
}

fn convolve(n: &Node, operand: usize, target: Option<&[i64]>) -> Option<Tensor> {
    let (weights, given) = (Weights::of(n)?, n.operand_steps(operand)?);
    let &[outputs, height, width, depth] = weights.steps.shape() else { return None };
    let images = Images::new(n, operand, &[height, width], target)?;
    let groups = images.groups(depth, outputs).filter(|&groups| groups == 1 || target.is_none())?;
    let input = (&*images.elements, given);
    images
        .result(outputs, || multiply(n, input, &images.taps, &weights, (Weights::by_rows, groups)))
}

pub fn run(n: &Node, Layer { input, kind, .. }: Layer) -> Option<Tensor> {
    match kind {
        LayerKind::Dense => dense(n, input),
        LayerKind::Convolution => convolve(n, input, None),
        LayerKind::Depthwise => depthwise(n, input),
        LayerKind::Transposed => {
            convolve(n, input, Some(&n.ints(0).filter(|target| target.len() == 4)?))
        }
    }
}

fn depthwise(n: &Node, operand: usize) -> Option<Tensor> {
    let (weights, given) = (Weights::of(n)?, n.operand_steps(operand)?);
    let &[1, height, width, outputs] = weights.steps.shape() else { return None };
    let images = Images::<i16>::new(n, operand, &[height, width], None)?;
    let prepare = || {
        Some((
            with_codes(&weights.steps, true, |codes| codes.steps(0))?,
            rescale(n, given, &weights, outputs, 1)?,
        ))
    };
    let layer = n.prepared(|| is_settled(n, &weights), prepare)?;
    let input = images.repeated(images.elements.as_ref().into(), outputs)?;
    images.result(outputs, || Some(integer::depthwise(&input, &images.taps, &layer.0, &layer.1)))
}

pub fn pool(n: &Node, kernel: fn(&[i16], &Taps, usize, Steps) -> Vec<i16>) -> Option<Tensor> {
    let result = n.result_steps().filter(|_| n.keeps_grid())?.within(n.bounds()?);
    let images = Images::new(n, 0, &pool_window(n)?, None)?;
    images.result(images.channels, || {
        Some(kernel(&images.elements, &images.taps, images.channels, result))
    })
}

fn dense(n: &Node, operand: usize) -> Option<Tensor> {
    let ((input, _, given), weights) = (n.steps(operand)?, Weights::of(n)?);
    let (rows, _, shape) = dense_sizes(n, input.len(), weights.steps.shape())?;
    let product =
        multiply(n, (&input, given), &Taps::new(rows, &[]), &weights, (Weights::by_rows, 1))?;
    Some(Tensor::from_vec(&shape, product))
}

pub fn matmul(n: &Node) -> Option<Tensor> {
    let (weights, given) = (Weights::of(n)?, n.operand_steps(0)?);
    let matrices = Matrices::<i16>::new(n)?;
    let Matrices { depth, columns, .. } = matrices;
    let taps = |left: &[i16]| Taps::new(left.len() / depth, &[]);
    if weights.steps.len() == depth * columns {
        let (left, as_matrix) = (&*matrices.left, |it: &Weights| matrices.matrix(&it.steps));
        let product = multiply(n, (left, given), &taps(left), &weights, (as_matrix, 1))?;
        return Some(Tensor::from_vec(&matrices.shape, product));
    }
    let rescale = rescale(n, given, &weights, columns, 1)?;
    matrices.pair_by_pair(&matrices.left, |left, right| {
        let filter = Filter::new(right, 1, weights.is_wide);
        Some(integer::convolve(left, &taps(left), &filter, &rescale))
    })
}
