//! Pools.

use super::prelude::*;
use super::window::{Window, as_image, by_axis, flat_positions, for_kernel, padded};

pub static OPS: &[Op] = rows![
    "AveragePool" => average,
    "GlobalAveragePool" => |node| global(node.input(0)?, "tf.Mean"),
    "GlobalLpPool" => |node| norm(node, |powers| global(powers, "tf.Sum")),
    "GlobalMaxPool" => |node| global(node.input(0)?, "tf.Max"),
    "LpPool" => |node| norm(node, |powers| sum(&node.on([powers]))),
    "MaxPool" => maximum,
    "MaxUnpool" => unpool,
];

/// A dilated window is spelled out in slices, and more of them would swamp the graph.
const MOST_SLICES: i64 = 1 << 10;

pub(super) fn global(x: Expr, reduction: Name) -> Result<Expr> {
    Ok(x.over(reduction, &(2..x.ranked()?).collect::<Vec<_>>()))
}

fn norm<'g>(node: &Node<'g>, sum: impl Fn(Expr<'g>) -> Result<Expr<'g>>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    Ok(match node.count("p", Some(2))? as f64 {
        1.0 => sum(x.abs())?,
        2.0 => sum(x * x)?.sqrt(),
        p => sum(x.abs().pow(p))?.pow(p.recip()),
    })
}

fn operands<'g>(node: &Node<'g>) -> Result<(Expr<'g>, Vec<Window>)> {
    let sizes: Vec<i64> = node.need("kernel_shape")?;
    let x = node.input(0)?.of_rank(sizes.len() + 2)?;
    Ok((x, Window::over(node, x, &sizes)?))
}

fn has_kernel(windows: &[Window]) -> bool {
    windows.len() <= 3 && windows.iter().all(|window| window.extent() == window.size)
}

fn kernel<'g>(image: Expr<'g>, names: [Name; 2], windows: &[Window], padding: &str) -> Expr<'g> {
    let op = image.op(names[windows.len() - 2], &[]).attr("padding", padding);
    op.attr("ksize", by_axis(windows, |it| it.size))
        .attr("strides", by_axis(windows, |it| it.stride))
        .emit()
}

/// Combines what each element of the window sees of a padded image, one axis after another.
fn by_slices<'g>(image: Expr<'g>, windows: &[Window], combine: Name) -> Result<Expr<'g>> {
    windows.iter().zip(1..).try_fold(image, |image, (window, axis)| {
        ensure!(window.size <= MOST_SLICES, "its dilated window has too many elements");
        let tap = |index: i64| {
            let rest = (window.size - 1 - index) * window.dilation;
            image.slice(axis, index * window.dilation, (rest > 0).then_some(-rest), window.stride)
        };
        Ok((1..window.size).fold(tap(0), |total, index| total.apply(combine, &[tap(index)])))
    })
}

fn maximum<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let (x, windows) = operands(node)?;
    let real = if x.ty().is_int() { x.floats() } else { x };
    let maxima = as_image(real, &windows, |image, windows| {
        let lowest = f64::from(f32::MIN);
        if !has_kernel(windows) {
            return by_slices(padded(image, windows, lowest)?, windows, "tf.Maximum");
        }
        let (image, padding) = for_kernel(image, windows, lowest)?;
        Ok(kernel(image, ["tf.MaxPool", "tf.MaxPool3D"], windows, padding))
    })?;
    let indices = node.gives(1).then(|| indices(node, real, &windows, maxima)).transpose()?;
    Ok([maxima.cast(x.element())].into_iter().chain(indices).collect())
}

/// Where in the flattened input each of the `maxima` is first found.
fn indices<'g>(
    node: &Node<'g>,
    x: Expr<'g>,
    windows: &[Window],
    maxima: Expr<'g>,
) -> Result<Expr<'g>> {
    let (graph, sizes) = (node.graph, x.dims()?);
    let (lengths, area) = (&sizes[2..], graph.product(&sizes[2..]));
    let each =
        tfmill_kernels::shape::product(&windows.iter().map(|it| it.size).collect::<Vec<_>>());
    let (flat, inside) = flat_positions(graph, windows, lengths)?;
    let [flat, inside] = [flat, inside].map(|it| it.reshape(&[-1, each]));
    let planes = x.reshape_to(&[graph.product(&sizes[..2]), area]);
    let best = planes.gather_within(flat, 1).only_if(inside, f64::NEG_INFINITY).arg_max(2);
    let mut found = flat.flat().gather(best + graph.iota(flat.size(0)) * each as f64, 0);
    if node.flag("storage_order")? {
        let mirrored: Vec<Size> = lengths.iter().rev().copied().collect();
        let order: Vec<i64> = (0..lengths.len() as i64).rev().collect();
        found = graph.iota(area).reshape_to(&mirrored).transpose(&order).flat().gather(found, 0);
    }
    let starts = (graph.iota(planes.size(0)) * graph.size(area)).expand_dims(1);
    Ok((found + starts).reshape_to(&maxima.dims()?).cast(Type::I64))
}

/// The mean of each window, in which the margins count as zeros.
fn padded_mean<'g>(image: Expr<'g>, windows: &[Window]) -> Result<Expr<'g>> {
    let image = padded(image, windows, 0.0)?;
    match has_kernel(windows) {
        true => Ok(kernel(image, ["tf.AvgPool", "tf.AvgPool3D"], windows, "VALID")),
        false => Ok(by_slices(image, windows, "tf.AddV2")? / volume(windows)),
    }
}

fn volume(windows: &[Window]) -> f64 {
    windows.iter().map(|window| window.size as f64).product()
}

fn sum<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, windows) = operands(node)?;
    as_image(x, &windows, |image, windows| Ok(padded_mean(image, windows)? * volume(windows)))
}

pub(super) fn average<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, windows) = operands(node)?;
    let counts_margins = node.flag("count_include_pad")?;
    as_image(x, &windows, |image, windows| {
        if !counts_margins && has_kernel(windows) && windows.iter().all(|it| it.is_same) {
            return Ok(kernel(image, ["tf.AvgPool", "tf.AvgPool3D"], windows, "SAME"));
        }
        // Along one axis, by how much the mean grows if only some elements count.
        let correction = |(window, axis): (&Window, i64)| {
            let (before, after) =
                if counts_margins { (window.before, window.after) } else { (0, 0) };
            tfmill_ir::require!(window.margins() != (before, after));
            let positions = window.positions(node.graph, image.size(axis));
            let end = node.graph.size(image.size(axis).plus(after));
            let counted = positions.greater_equal(-before as f64) & positions.less(end);
            let factors = window.size as f64 / counted.cast(image.element()).sum(1);
            Some(factors.trailed(windows.len() as i64 + 1 - axis))
        };
        let factors = windows.iter().zip(1..).filter_map(correction).reduce(|a, b| a * b);
        let mean = padded_mean(image, windows)?;
        Ok(factors.map_or(mean, |factors| mean * factors))
    })
}

fn unpool<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, indices], graph) = (node.first()?, node.graph);
    let windows = Window::stated(node, &node.need::<Vec<i64>>("kernel_shape")?)?;
    let mut sizes = x.of_rank(windows.len() + 2)?.dims()?;
    for (size, it) in sizes[2..].iter_mut().zip(&windows) {
        *size = size.times(it.stride).plus(it.size - it.stride - it.before - it.after);
    }
    let zeros = x.scalar(0.0).broadcast_to(&[graph.product(&sizes)]);
    let updates = [indices.valid_index().reshape(&[-1, 1]), x.flat()];
    let image = zeros.apply("tf.TensorScatterUpdate", &updates).reshape_to(&sizes);
    let Some(asked) = node.optional(2)? else { return Ok(image) };
    // The indices are those of the inferred shape, which is then padded at its ends.
    let growth = graph.sizes(&node.sizes(asked, 0)?) - graph.sizes(&sizes);
    Ok(image.apply("tf.Pad", &[graph.pack(&[growth * 0.0, growth], 1)]))
}
