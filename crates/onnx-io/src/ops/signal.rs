//! Fourier transforms and their windows. A complex number is a last axis of size 2.

use std::f64::consts::TAU;

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "BlackmanWindow" => |node| cosine_window(node, &[0.42, -0.5, 0.08]),
    "DFT" => dft,
    "HammingWindow" => |node| cosine_window(node, &[25.0 / 46.0, -21.0 / 46.0]),
    "HannWindow" => |node| cosine_window(node, &[0.5, -0.5]),
    "MelWeightMatrix" => mel_weights,
    "STFT" => stft,
];

/// A transform is a product with a matrix, which grows with the square of its length.
const LONGEST: i64 = 1 << 12;

fn in_output_type<'g>(node: &Node<'g>, x: Expr<'g>) -> Result<Expr<'g>> {
    Ok(x.cast(node.element("output_datatype")?.unwrap_or(Type::F32)))
}

fn cosine_window<'g>(node: &Node<'g>, terms: &[f64]) -> Result<Expr<'g>> {
    let size = node.input(0)?.valid_index().lone();
    let period = size.floats() - f64::from(!node.or("periodic", true)?);
    let angles = node.graph.float_iota(Computed(size)) * (TAU / period);
    let waves =
        terms.iter().zip(0..).skip(1).map(|(&weight, k)| (angles * f64::from(k)).cos() * weight);
    in_output_type(node, waves.fold(angles.scalar(terms[0]), |sum, wave| sum + wave))
}

/// The first `bins` of the transform of `length` elements, along the last axis but one of `x`.
/// Elements that `x` lacks are zeros.
fn transform(x: Expr, length: i64, bins: i64, is_inverse: bool) -> Result<Expr> {
    let (given, parts) = (x.known(-2)?.min(length), x.known(-1)?);
    ensure!(parts == 1 || parts == 2, "its last axis is neither real nor complex");
    ensure!((1..=LONGEST).contains(&length), "it converts for lengths from 1 to {LONGEST}");
    let (turn, scale) = if is_inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let roots: Vec<_> =
        (0..length).map(|at| (turn * at as f64 / length as f64).sin_cos()).collect();
    let mut matrix = Vec::new();
    for (at, part) in (0..given).flat_map(|at| (0..parts).map(move |part| (at, part))) {
        for (sin, cos) in (0..bins).map(|bin| roots[(at * bin % length) as usize]) {
            matrix.extend(
                if part == 0 { [cos, sin] } else { [-sin, cos] }.map(|it| (it * scale) as f32),
            );
        }
    }
    let matrix = Tensor::from_vec(&[(given * parts) as usize, 2 * bins as usize], matrix);
    let rows = x.between(-2, 0, given).reshape(&[-1, given * parts]);
    let mut sizes = x.dims()?;
    sizes.splice(sizes.len() - 2.., [Known(bins), Known(2)]);
    Ok(rows.matmul(x.graph.constant(matrix).cast(x.element())).reshape_to(&sizes))
}

fn dft<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, default) = (node.input(0)?, if node.opset < 20 { node.or("axis", 1)? } else { -2 });
    let (axis, last) = (x.axis(node.int("axis", 2)?.unwrap_or(default))?, x.axis(-2)?);
    let length = node.int("length", 1)?.map_or_else(|| x.known(axis), Ok)?;
    let (is_inverse, is_half) = (node.flag("inverse")?, node.flag("onesided")?);
    ensure!(axis <= last && !(is_inverse && is_half), "it is no transform that ONNX defines");
    let bins = if is_half { length / 2 + 1 } else { length };
    Ok(transform(x.moved(axis, last), length, bins, is_inverse)?.moved(last, axis))
}

fn stft<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, step], window, graph) = (node.first()?, node.optional(2)?, node.graph);
    let x = if x.rank() == Some(2) { x.expand_dims(2) } else { x.of_rank(3)? };
    let length = match (node.int("frame length", 3)?, window) {
        (Some(length), _) => length.clamp(0, LONGEST + 1),
        (None, Some(window)) => window.known(0)?,
        (None, None) => x.known(1)?,
    };
    let step = step.valid_index().lone();
    let count = graph.size(x.size(1).plus(-length)).floor_div(step) + 1.0;
    let places = (graph.iota(Computed(count)) * step).expand_dims(1) + graph.iota(Known(length));
    let frames = x.gather(places, 1);
    let frames = window.map_or(frames, |window| frames * window.expand_dims(1));
    transform(
        frames,
        length,
        if node.or("onesided", true)? { length / 2 + 1 } else { length },
        false,
    )
}

/// Triangles whose corners lie on whole bins of the spectrum, at even steps of pitch.
fn mel_weights<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([bands, length, rate, low, high], graph) = (node.first()?.map(Words::lone), node.graph);
    let (bands, length) = (bands.valid_index(), length.valid_index());
    let [low, high] = [low, high].map(|hertz| (hertz.floats() / 700.0 + 1.0).log());
    let corners = |shift: f64| {
        let pitches = (graph.float_iota(Computed(bands)) + shift)
            * ((high - low) / (bands.floats() + 2.0))
            + low;
        ((pitches.exp() - 1.0) * 700.0 * (length.floats() + 1.0) / rate.floats()).floor()
    };
    let [left, peak, right] = [0.0, 1.0, 2.0].map(corners);
    let bins = graph.float_iota(Computed(length.floor_div(2.0) + 1.0)).expand_dims(1);
    let slopes = bins.less(peak).select((peak - left).max(1.0), (right - peak).max(1.0));
    in_output_type(node, (1.0 - (bins - peak).abs() / slopes).max(0.0))
}
