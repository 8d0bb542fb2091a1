//! Matrix products and Fourier transforms.

use tfmill_hlo::attrs::enum_attr;
use tfmill_hlo::dimensions::Dot;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, list};
use tfmill_ir::require;
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub const RULES: &[Rule] = formulas![
    "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => batch_matmul,
    "tf.FFT" | "tf.FFT2D" | "tf.FFT3D" | "tf.IFFT" | "tf.IFFT2D" | "tf.IFFT3D" | "tf.IRFFT" | "tf.IRFFT2D"
    | "tf.IRFFT3D" | "tf.RFFT" | "tf.RFFT2D" | "tf.RFFT3D" => fourier,
    "tf.MatMul" => matmul,
];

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
    let (batch_a, matrix_a) = a.shape()?.split_at(a.rank()?.checked_sub(2)?);
    let (batch_b, matrix_b) = b.shape()?.split_at(b.rank()?.checked_sub(2)?);
    // A single matrix applies to any leading axes as they are.
    let batch =
        if batch_b.is_empty() { Vec::new() } else { shape::broadcast(batch_a, batch_b).ok()? };
    require!(shape::is_static(&batch));
    if !batch.is_empty() {
        (a, b) = (
            a.broadcast(&[&batch, matrix_a].concat())?,
            b.broadcast(&[&batch, matrix_b].concat())?,
        );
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
