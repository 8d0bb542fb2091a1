//! Fourier transforms.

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

pub fn rfft_2d(n: &Node) -> Option<Tensor> {
    let ((elements, x), lengths) = (n.floats(0)?, shape::sizes(&n.ints(1)?).ok()?);
    let ((batch, &[height, width]), &[rows, columns]) =
        (x.shape().split_last_chunk()?, &lengths[..])
    else {
        return None;
    };
    let (bins, mut spectra) = (columns / 2 + 1, Vec::new());
    let shape = [batch, &[rows, bins]].concat();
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
