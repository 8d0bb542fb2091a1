//! Matrix products and Fourier transforms.

use crate::open_sizes::{
    broadcast_shapes, broadcast_to, join_shapes, shape_of, split_shapes, to_extents,
};
use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo::dimensions::Dot;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list, result_shape};
use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::einsum::Equation;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => batch_matmul,
    "tf.FFT" | "tf.FFT2D" | "tf.FFT3D" | "tf.IFFT" | "tf.IFFT2D" | "tf.IFFT3D" | "tf.IRFFT" | "tf.IRFFT2D"
    | "tf.IRFFT3D" | "tf.RFFT" | "tf.RFFT2D" | "tf.RFFT3D" => fourier,
    "tf.MatMul" => matmul,
];

/// XLA's own form is `dot_general`, which is what a product becomes without this rule.
pub const EINSUM: &[Rule] = lowerings!["tf.Einsum" | "tf.XlaEinsum" => einsum];

/// Each label has one size, stands for one axis of a term, and is in at least two terms.
fn einsum(site: Site) -> Option<Expr> {
    let ([a, b], text) = (site.inputs()?, site.get::<String>("equation")?);
    let equation = Equation::parse(&text, &[a.rank()?, b.rank()?])?;
    let terms = [equation.inputs.first()?, equation.inputs.get(1)?, &equation.output];
    let shapes = [a.static_shape()?, b.static_shape()?, result_shape(site)?];
    let axes = || terms.into_iter().zip(shapes).flat_map(|(term, shape)| term.iter().zip(shape));
    for (label, size) in axes() {
        let counts = terms.map(|term| term.iter().filter(|&it| it == label).count());
        require!(counts.iter().all(|&count| count <= 1) && counts.iter().sum::<usize>() >= 2);
        require!(axes().all(|other| other.0 != label || other.1 == size));
    }
    require!(!text.contains(['.', ' ']));
    Some(a.hlo("einsum", &[b]).attr("einsum_config", text).emit_as(site.ty()))
}

/// Broadcasts the axes before the matrices, which have the sizes `batch`.
fn with_batch<'g>(operands: [Expr<'g>; 2], batch: &[i64]) -> Option<[Expr<'g>; 2]> {
    let parts = split_shapes(operands.map(shape_of), -2);
    let sizes = broadcast_shapes(&parts.map(|[batch, _]| batch));
    let [a, b] = [0, 1].map(|side| {
        let (x, sizes) = (operands[side], join_shapes(sizes, parts[side][1]));
        let (own, matrix) = x.shape()?.split_last_chunk::<2>()?;
        let is_whole = own == batch && shape::is_static(batch);
        Some(if is_whole {
            x
        } else {
            broadcast_to(x, to_extents(sizes), &[batch, matrix].concat())
        })
    });
    Some([a?, b?])
}

fn matmul(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    require!(a.rank()? == 2 && b.rank()? == 2);
    let [a, b] = [(a, "transpose_a"), (b, "transpose_b")]
        .map(|(x, flag)| if site.flag(flag) { x.permuted(&[1, 0]) } else { x });
    Some(a.hlo("dot", &[b]).emit_as(site.ty()))
}

fn batch_matmul(site: Site) -> Option<Expr> {
    let ([a, b], element) = (site.inputs()?, site.ty().element());
    let (adjoin_a, adjoin_b) = (site.flag("adj_x"), site.flag("adj_y"));
    let [mut a, mut b] = [(a, adjoin_a), (b, adjoin_b)].map(|(x, adjoin)| {
        if adjoin && x.ty().is_complex() { x.apply("tf.Conj", &[]) } else { x }.cast(element)
    });
    let (batch_a, _) = a.shape()?.split_at(a.rank()?.checked_sub(2)?);
    let (batch_b, _) = b.shape()?.split_at(b.rank()?.checked_sub(2)?);
    // A single matrix applies to any leading axes as they are.
    let batch =
        if batch_b.is_empty() { Vec::new() } else { shape::broadcast(batch_a, batch_b).ok()? };
    if !batch.is_empty() && (batch_a != batch_b || !shape::is_static(&batch)) {
        [a, b] = with_batch([a, b], &batch)?;
    }
    let axes: Vec<i64> = (0..batch.len() as i64).collect();
    let numbers = Dot {
        lhs_contracting_dimensions: vec![a.rank()? as i64 - 1 - i64::from(adjoin_a)],
        rhs_contracting_dimensions: vec![b.rank()? as i64 - 2 + i64::from(adjoin_b)],
        lhs_batching_dimensions: axes.clone(),
        rhs_batching_dimensions: axes,
    };
    Some(a.hlo("dot_general", &[b]).attr(Dot::ATTR, numbers.attr(DIALECT)).emit())
}

/// The input is cut or padded to the length of the transform.
fn fourier(site: Site) -> Option<Expr> {
    let (operands, name) = (site.operands(), site.name().strip_prefix("tf.")?);
    let kind = name.trim_end_matches(['2', '3', 'D']);
    let count = name[kind.len()..].trim_end_matches('D').parse().unwrap_or(1);
    let mut x = *operands.first()?;
    let (shape, first) = (x.static_shape()?, x.rank()?.checked_sub(count)?);
    let lengths = operands.get(1).map_or(Some(shape[first..].to_vec()), |it| it.as_ints())?;
    require!(lengths.len() == count && lengths.iter().all(|&length| length > 0));
    let mut wanted = [&shape[..first], &lengths].concat();
    let mut result = wanted.clone();
    match kind {
        "IRFFT" => wanted[shape.len() - 1] = lengths[count - 1] / 2 + 1,
        "RFFT" => result[shape.len() - 1] = lengths[count - 1] / 2 + 1,
        _ => {}
    }
    let kept: Vec<i64> = shape.iter().zip(&wanted).map(|(&a, &b)| a.min(b)).collect();
    x = x.sliced(&vec![0; shape.len()], &kept, &vec![1; shape.len()]);
    if kept != wanted {
        let margins: Vec<_> =
            wanted.iter().zip(kept).map(|(wanted, kept)| (0, wanted - kept)).collect();
        x = x.padded(&margins, x.scalar(0.0));
    }
    let transform = x.hlo("fft", &[]).attr("fft_type", enum_attr(DIALECT, "fft_type", kind));
    Some(transform.attr("fft_length", list(&lengths)).emit_as(site.ty().with_shape(&result)))
}
