//! Pools: over windows, over all positions, and down to a given size.

use tfmill_ir::{Name, Tensor};
use tfmill_tf::expr::Expr;

use super::convolution::{Padding, Window};
use crate::Result;
use crate::call::Call;
use crate::row::{Row, row};
use crate::words::{Words, channels_last, fixed, of_rank, rank};

pub const ROWS: &[Row] = &[
    row!("MaxPooling1D" | "MaxPooling2D" | "MaxPooling3D" => |call| pool(&call, image(&call)?, MAX)),
    row!("AveragePooling1D" | "AveragePooling2D" | "AveragePooling3D" =>
        |call| pool(&call, image(&call)?, AVERAGE)),
    row!("GlobalMaxPooling1D" | "GlobalMaxPooling2D" | "GlobalMaxPooling3D" =>
        |call| global(&call, "tf.Max")),
    row!("GlobalAveragePooling1D" => average_of_steps),
    row!("GlobalAveragePooling2D" | "GlobalAveragePooling3D" => |call| global(&call, "tf.Mean")),
    row!("AdaptiveMaxPooling1D" | "AdaptiveMaxPooling2D" | "AdaptiveMaxPooling3D" =>
        |call| adaptive(call, MAX)),
    row!("AdaptiveAveragePooling1D" | "AdaptiveAveragePooling2D" | "AdaptiveAveragePooling3D" =>
        |call| adaptive(call, AVERAGE)),
];

/// The ops for up to two spatial axes, and for three.
type Kind = [Name; 2];

pub const MAX: Kind = ["tf.MaxPool", "tf.MaxPool3D"];
pub const AVERAGE: Kind = ["tf.AvgPool", "tf.AvgPool3D"];

/// More than a pool that is written out as indices may take.
const MOST_INDICES: i64 = 1 << 22;

fn image<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    of_rank(call.input()?, call.spatial_rank() + 2)
}

pub fn pool<'g>(call: &Call<'g>, x: Expr<'g>, kind: Kind) -> Result<Expr<'g>> {
    let rank = rank(x)?.clamp(3, 5) - 2;
    let size = call.per_axis("pool_size", rank, &[2])?;
    let window = Window::of(call, rank, &size)?;
    if window.padding == Padding::Causal {
        return Err(call.unfit("padding"));
    }
    channels_last(x, call.is_channels_first()?, |x| Ok(slide(x, kind, &size, &window)))
}

fn slide<'g>(x: Expr<'g>, kind: Kind, size: &[i64], window: &Window) -> Expr<'g> {
    let image = if size.len() == 1 { x.expand_dims(1) } else { x };
    let y = (image.op(kind[usize::from(size.len() == 3)], &[]))
        .attr("ksize", Window::spelled(size))
        .attr("strides", Window::spelled(&window.strides))
        .attr("padding", window.padding_name())
        .emit();
    if size.len() == 1 { y.without_axes(&[1]) } else { y }
}

fn spatial_axes(call: &Call) -> Result<Vec<i64>> {
    let first = 1 + i64::from(call.is_channels_first()?);
    Ok((first..first + call.spatial_rank() as i64).collect())
}

fn global<'g>(call: &Call<'g>, reduction: Name) -> Result<Expr<'g>> {
    Ok(image(call)?.over(reduction, &spatial_axes(call)?, call.flag("keepdims", false)?))
}

fn average_of_steps(call: Call) -> Result<Expr> {
    let Some(mask) = call.mask()? else { return global(&call, "tf.Mean") };
    let (x, axes, keeps) = (image(&call)?, spatial_axes(&call)?, call.flag("keepdims", false)?);
    let weights = mask.cast(x.element()).expand_dims(3 - axes[0]);
    Ok((x * weights).over("tf.Sum", &axes, keeps) / weights.over("tf.Sum", &axes, keeps))
}

fn adaptive(call: Call, kind: Kind) -> Result<Expr> {
    let counts = call.per_axis("output_size", call.spatial_rank(), &[])?;
    channels_last(image(&call)?, call.is_channels_first()?, |x| {
        let axes = (1..).zip(counts.iter().copied());
        let lengths = axes.clone().map(|it| fixed(x, it.0)).collect::<Result<Vec<_>>>()?;
        if lengths.iter().zip(&counts).any(|(length, count)| length % count != 0) {
            return axes.into_iter().try_fold(x, |x, (axis, count)| uneven(x, axis, count, kind));
        }
        let size: Vec<_> = lengths.iter().zip(&counts).map(|it| it.0 / it.1).collect();
        let window = Window { strides: size.clone(), dilations: vec![], padding: Padding::Valid };
        Ok(slide(x, kind, &size, &window))
    })
}

/// Pools an axis into `count` windows of unlike widths. The narrow ones repeat their last element,
/// which an average then gives no weight.
fn uneven(x: Expr, axis: i64, count: i64, kind: Kind) -> Result<Expr> {
    let length = fixed(x, axis)?;
    let width = length / count + 2;
    if length == 0 || count * width > MOST_INDICES {
        return Err("its input or its result is of a size that tfmill does not pool".into());
    }
    let (mut indices, mut weights) = (Vec::new(), Vec::new());
    for at in 0..count {
        let (start, end) = (at * length / count, ((at + 1) * length + count - 1) / count);
        for index in start..start + width {
            indices.push(index.min(end - 1) as i32);
            weights.push(if index < end { 1.0 / (end - start) as f32 } else { 0.0 });
        }
    }
    let shape = [count as usize, width as usize];
    let windows = x.gather(x.graph.constant(Tensor::from_vec(&shape, indices)), axis);
    if kind == MAX {
        return Ok(windows.over("tf.Max", &[axis + 1], false));
    }
    let weights = x.graph.constant(Tensor::from_vec(&shape, weights)).cast(x.element());
    Ok((windows * weights.widened(rank(windows)? - axis as usize)).sum(axis + 1))
}
