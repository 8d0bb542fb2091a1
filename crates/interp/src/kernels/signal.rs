//! Fourier transforms, and noise.

use crate::node::{Node, fits};
use tfmill_ir::{DType, Scalar, Tensor, require};
use tfmill_kernels::shape;

type Complex = (f64, f64);

/// The length is a power of two, as the runtime's kernel needs it.
fn transform(signal: &[Complex]) -> Vec<Complex> {
    if signal.len() < 2 {
        return signal.to_vec();
    }
    let [even, odd] = [0, 1]
        .map(|first| transform(&signal[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
    let bin = |at: usize| {
        let (sin, cos) = (-std::f64::consts::TAU * at as f64 / signal.len() as f64).sin_cos();
        let (even, odd) = (even[at % even.len()], odd[at % odd.len()]);
        (even.0 + odd.0 * cos - odd.1 * sin, even.1 + odd.0 * sin + odd.1 * cos)
    };
    (0..signal.len()).map(bin).collect()
}

/// Over the last axis or the last two. One axis is a plane of a single row.
pub fn rfft(n: &Node) -> Option<Tensor> {
    let ((elements, x), lengths) = (n.floats(0)?, shape::sizes(&n.ints(1)?).ok()?);
    let (batch, plane) = x.shape().split_at(x.rank().checked_sub(lengths.len())?);
    let ((height, width), (rows, columns)) = match (plane, &lengths[..]) {
        (&[width], &[columns]) => ((1, width), (1, columns)),
        (&[height, width], &[rows, columns]) => ((height, width), (rows, columns)),
        _ => return None,
    };
    let (bins, mut spectra) = (columns / 2 + 1, Vec::new());
    let shape = [batch, &[rows, bins][2 - lengths.len()..]].concat();
    require!(rows.is_power_of_two() && columns.is_power_of_two() && fits(&shape) && !x.is_empty());
    for plane in elements.chunks(height * width) {
        let sample = |row, column| {
            if row < height && column < width { plane[row * width + column] } else { 0.0 }
        };
        let across = |row| {
            transform(
                &(0..columns).map(|column| (sample(row, column).into(), 0.0)).collect::<Vec<_>>(),
            )
        };
        let across: Vec<_> = (0..rows).map(across).collect();
        let down: Vec<_> = (0..bins)
            .map(|bin| transform(&across.iter().map(|row| row[bin]).collect::<Vec<_>>()))
            .collect();
        spectra.extend(
            (0..rows * bins)
                .map(|at| down[at % bins][at / bins])
                .map(|(re, im)| Scalar::Complex(re, im)),
        );
    }
    Tensor::from_scalars(DType::C64, &shape, &spectra).ok()
}

/// The same numbers in every process, though not the ones that a runtime would draw.
fn uniform(n: &Node) -> f64 {
    let state = &n.memory.noise;
    state.set(
        state.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(0x9E37_79B9_7F4A_7C15),
    );
    (state.get() >> 40) as f64 / f64::from(1 << 24)
}

/// The largest of the logits plus Gumbel noise is a fair draw.
pub fn multinomial(n: &Node) -> Option<Tensor> {
    let ((logits, tensor), draws) = (n.floats(0)?, usize::try_from(n.int(1)?).ok()?);
    let &[rows, classes @ 1..=usize::MAX] = tensor.shape() else { return None };
    require!(fits(&[rows, draws, classes]));
    let draw = &mut |at: usize| {
        let row = logits[at / draws * classes..][..classes].iter();
        let noisy = row.map(|&logit| f64::from(logit) - (-uniform(n).max(1e-12).ln()).ln());
        Ok(Scalar::Int(noisy.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |it| it.1)))
    };
    Tensor::from_fn(n.result_type(0)?.dtype()?, &[rows, draws], draw).ok()
}

pub fn noise(n: &Node, normal: bool) -> Option<Tensor> {
    let shape = shape::sizes(&n.ints(0)?).ok().filter(|shape| fits(shape))?;
    let uniform = || uniform(n);
    let gaussian =
        || (-2.0 * (1.0 - uniform()).ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
    let element = &mut |_| Ok(Scalar::Float(if normal { gaussian() } else { uniform() }));
    Tensor::from_fn(n.result_type(0)?.dtype()?, &shape, element).ok()
}
