//! Convolutions. Each stands between two transposes, which the layout pass removes.

use super::prelude::*;
use super::window::{Window, as_image, auto_pad, by_axis, flat_positions, for_kernel, list};

pub static OPS: &[Op] = rows![
    "Col2Im" => columns_to_image,
    "Conv" => conv,
    "ConvTranspose" => transposed,
];

/// The input and the weights, which have the same rank, the window's sizes and the groups.
fn operands<'g>(node: &Node<'g>) -> Result<(Expr<'g>, Expr<'g>, Vec<i64>, i64)> {
    let [x, weights] = node.first()?;
    let rank = weights.ranked()?;
    ensure!((3..=5).contains(&rank), "kernels convolve along one, two or three axes");
    let sizes = (2..rank).map(|axis| weights.known(axis)).collect::<Result<_>>()?;
    let groups = node.count("group", Some(1))?;
    ensure!(weights.known(0)? % groups == 0, "its {groups} groups do not divide its weights");
    ensure!(weights.known(0)? > 0 && weights.known(1)? > 0, "its weights are empty");
    Ok((x.of_rank(rank as usize)?, weights, sizes, groups))
}

/// From ONNX's order of axes to TensorFlow's, in which the first two come last and swapped.
fn filter(weights: Expr) -> Expr {
    let weights =
        if weights.rank() == Some(3) { weights.reshape(&unit_height(weights)) } else { weights };
    let rank = weights.rank().unwrap_or(0) as i64;
    weights.transpose(&(2..rank).chain([1, 0]).collect::<Vec<_>>())
}

fn unit_height(weights: Expr) -> Vec<i64> {
    let mut sizes = weights.shape().unwrap_or_default().to_vec();
    sizes.insert(2, 1);
    sizes
}

/// An image whose number of channels is known, as the kernels need.
fn with_channels(image: Expr, channels: i64) -> Result<Expr> {
    let mut sizes = image.shape().unwrap_or_default().to_vec();
    let own = sizes.pop().unwrap_or(-1);
    ensure!(
        own < 0 || own == channels,
        "its input has {own} channels, and its weights take {channels}"
    );
    sizes.push(channels);
    let shape = tfmill_ir::Attr::shape(Some(&sizes));
    let ensured = || image.op("tf.EnsureShape", &[]).attr("shape", shape).emit();
    Ok(if own < 0 { ensured() } else { image })
}

pub(super) fn conv<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, weights, sizes, groups) = operands(node)?;
    as_image(x, &Window::over(node, x, &sizes)?, |image, windows| {
        let image = with_channels(image, weights.known(1)? * groups)?;
        Ok(convolve(image, filter(weights), windows, groups)?.plus(node.optional(2)?))
    })
}

fn convolve<'g>(
    image: Expr<'g>,
    filter: Expr<'g>,
    windows: &[Window],
    groups: i64,
) -> Result<Expr<'g>> {
    let (image, padding) = for_kernel(image, windows, 0.0)?;
    let apply = |name, image: Expr<'g>, filter| {
        let op = image.op(name, &[filter]).attr("padding", padding);
        let op = op.attr("strides", by_axis(windows, |it| it.stride));
        op.attr("dilations", by_axis(windows, |it| it.dilation)).emit()
    };
    Ok(match windows.len() {
        2 => apply("tf.Conv2D", image, filter),
        _ if groups == 1 => apply("tf.Conv3D", image, filter),
        _ => {
            ensure!(groups <= 1 << 12, "it has too many groups for a convolution of volumes");
            let parts =
                image.split(4, groups as usize).into_iter().zip(filter.split(4, groups as usize));
            let parts: Vec<_> =
                parts.map(|(image, filter)| apply("tf.Conv3D", image, filter)).collect();
            image.graph.join(&parts, 4)
        }
    })
}

/// The margins are what is cut from the full result. One at the end may be negative, and then adds.
fn transposed_windows(node: &Node, x: Expr, sizes: &[i64]) -> Result<Vec<Window>> {
    let (mut windows, padding) = (Window::stated(node, sizes)?, auto_pad(node)?);
    let extras = list(node, "output_padding", sizes.len(), 0)?;
    let asked = node.get::<Vec<i64>>("output_shape")?.filter(|it| !it.is_empty());
    for (at, (window, extra)) in windows.iter_mut().zip(extras).enumerate() {
        let beyond_strides = window.extent() + extra - window.stride;
        let total = match &asked {
            Some(asked) => {
                let size = (asked.len() + at).checked_sub(sizes.len()).and_then(|at| asked.get(at));
                let size = size
                    .filter(|it| (1..1 << 31).contains(*it))
                    .ok_or("its 'output_shape' is not valid")?;
                Some(x.known(at as i64 + 2)? * window.stride + beyond_strides - size)
            }
            None => padding.starts_with("SAME").then_some(beyond_strides.max(0)),
        };
        if let Some(total) = total {
            let half = total.max(0) / 2;
            window.before = if padding == "SAME_UPPER" { half } else { total.max(0) - half };
            window.after = total - window.before;
        } else if padding == "VALID" {
            (window.before, window.after) = (0, 0);
        }
        window.after -= extra;
        let same = window.extent() - window.stride;
        window.is_same = same >= 0 && window.margins() == (same / 2, same - same / 2);
    }
    Ok(windows)
}

fn transposed<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, weights, sizes, groups) = operands(node)?;
    as_image(x, &transposed_windows(node, x, &sizes)?, |image, windows| {
        let image = with_channels(image, weights.known(0)?)?;
        let has_kernel = |it: &Window| it.dilation == 1 && -it.after < it.stride;
        let spread = match groups == 1 && windows.iter().all(has_kernel) {
            true => scatter(image, filter(weights), windows)?,
            false => convolve_spread(image, filter(weights), windows, groups)?,
        };
        Ok(spread.plus(node.optional(2)?))
    })
}

/// Cuts the margins that are positive from an image with its channels last.
fn cropped<'g>(image: Expr<'g>, margins: impl Iterator<Item = (i64, i64)>) -> Expr<'g> {
    let none = std::iter::once((0, 0));
    super::padding::crop(image, &none.chain(margins).map(|(a, b)| (-a, -b)).collect::<Vec<_>>())
}

fn scatter<'g>(image: Expr<'g>, filter: Expr<'g>, windows: &[Window]) -> Result<Expr<'g>> {
    let is_same = windows.iter().all(|window| window.is_same);
    let length = |(window, axis): (&Window, i64)| {
        let beyond =
            if is_same { 0 } else { window.extent() - window.stride - window.after.min(0) };
        image.size(axis).times(window.stride).plus(beyond)
    };
    let lengths = windows.iter().zip(1..).map(length);
    let sizes: Vec<Size> =
        [image.size(0)].into_iter().chain(lengths).chain([filter.size(-2)]).collect();
    let name =
        if windows.len() == 2 { "tf.Conv2DBackpropInput" } else { "tf.Conv3DBackpropInputV2" };
    let op = image.graph.sizes(&sizes).op(name, &[filter, image]);
    let op = op.attr("strides", by_axis(windows, |it| it.stride));
    let ty = image.ty().with_shape(&sizes.iter().map(|it| it.or_open()).collect::<Vec<_>>());
    let full = op.attr("padding", if is_same { "SAME" } else { "VALID" }).emit_as(ty);
    Ok(if is_same { full } else { cropped(full, windows.iter().map(|it| it.margins())) })
}

/// A plain convolution with the mirrored filter, over the input with zeros between its pixels.
fn convolve_spread<'g>(
    mut image: Expr<'g>,
    filter: Expr<'g>,
    windows: &[Window],
    groups: i64,
) -> Result<Expr<'g>> {
    let (graph, rank) = (image.graph, windows.len() as i64);
    for (window, axis) in windows.iter().zip(1..).filter(|(window, _)| window.stride > 1) {
        let (mut sizes, mut margins) = (image.dims()?, vec![(0, 0); rank as usize + 3]);
        sizes[axis] = sizes[axis].times(window.stride);
        margins[axis + 1].1 = window.stride - 1;
        image = image.expand_dims(axis as i64 + 1).pad(&margins, 0.0).reshape_to(&sizes);
    }
    let margins = |it: &Window| (it.extent() - 1 - it.before, it.extent() - it.stride - it.after);
    let plain = |it: &Window| {
        let (before, after) = margins(it);
        Window { stride: 1, before: before.max(0), after: after.max(0), is_same: false, ..*it }
    };
    let mirrored = filter.apply("tf.ReverseV2", &[graph.ints(&(0..rank).collect::<Vec<_>>())]);
    let sizes = filter.static_shape().ok_or("the sizes of its weights are open")?;
    let (window, &[outputs, inputs]) = sizes.split_last_chunk().ok_or("its weights lack axes")?;
    let regrouped =
        mirrored.reshape(&[-1, outputs, groups, inputs / groups]).transpose(&[0, 3, 2, 1]);
    let regrouped = regrouped.reshape(&[window, &[inputs / groups, groups * outputs]].concat());
    let full = convolve(image, regrouped, &windows.iter().map(plain).collect::<Vec<_>>(), groups)?;
    Ok(cropped(full, windows.iter().map(margins).map(|(before, after)| (-before, -after))))
}

/// Adds each element of each block to the pixel that it came from.
fn columns_to_image<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, graph) = (node.input(0)?.of_rank(3)?, node.graph);
    let block = node.ints("block_shape", 2)?.unwrap_or_default();
    let (windows, lengths) = (Window::stated(node, &block)?, node.sizes(node.input(1)?, 1)?);
    ensure!(lengths.len() == block.len(), "its image and its blocks differ in rank");
    let (flat, inside) = flat_positions(graph, &windows, &lengths)?;
    let each = tfmill_kernels::shape::product(&block);
    let channels = x.size(1).over(each.max(1));
    let planes = x.reshape_to(&[Known(-1), Known(each), x.size(2)]).transpose(&[2, 1, 0]);
    let pixels = flat.only_if(inside, -1.0).reshape(&[-1, each]);
    let sums =
        planes.apply("tf.UnsortedSegmentSum", &[pixels, graph.size(graph.product(&lengths))]);
    Ok(sums.transpose(&[1, 0]).reshape_to(&[&[x.size(0), channels], &lengths[..]].concat()))
}
