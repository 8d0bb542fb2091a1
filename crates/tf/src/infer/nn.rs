//! Shapes of convolutions, pools and the other ops on images.

use tfmill_kernels::shape::{self, OPEN};
use tfmill_kernels::window::Window;

use super::math;
use crate::image::{Layout, windows_with_strides};
use crate::node::{Known, Node, Shape, known, valid};

fn layout(n: Node, rank: usize) -> Known<Layout> {
    known(Layout::of(n.0.ir, n.0.op, rank))
}

fn windows(n: Node, sizes: &[i64]) -> Known<Vec<Window>> {
    known(windows_with_strides(n.0.ir, n.0.op, sizes, &n.attr::<Vec<i64>>("strides")?))
}

fn slide(input: &[i64], windows: &[Window]) -> Shape {
    Ok(input
        .iter()
        .zip(windows)
        .map(|(&size, window)| window.output_size(size))
        .collect::<Result<_, _>>()?)
}

/// Any axes before those of one image are more batch axes.
pub fn convolution(n: Node, spatial: usize) -> Shape {
    let rank = spatial + 2;
    let input = n.like(0).or_else(|_| n.ranked(0, rank))?;
    valid!(input.len() >= rank, "the input has shape {input:?}, but needs rank {rank}");
    let (outer, image) = input.split_at(input.len() - rank);
    let (filter, layout) = (n.ranked(1, rank)?, layout(n, rank)?);
    let (channels, [read, written]) =
        (image[layout.channel_axis()], [filter[spatial], filter[spatial + 1]]);
    let grouped = channels < 0 || read < 0 || (read > 0 && channels % read == 0);
    valid!(grouped, "a filter of shape {filter:?} does not suit {channels} input channels");

    let mut sizes = vec![1; rank];
    sizes[layout.spatial_axes()].copy_from_slice(&filter[..spatial]);
    let mut output = slide(image, &windows(n, &sizes)?)?;
    if n.shape(1).is_err() {
        output[layout.spatial_axes()].fill(OPEN);
    }
    output[layout.channel_axis()] = match n.name() {
        "DepthwiseConv2dNative" => shape::mul(shape::merge_size(channels, read)?, written),
        _ => written,
    };
    Ok([outer, &output].concat())
}

/// The gradient of a convolution, whose first operand gives all sizes or only the spatial ones.
pub fn convolution_input(n: Node, rank: usize) -> Shape {
    let (layout, filter, gradient) = (layout(n, rank)?, n.ranked(1, rank)?, n.ranked(2, rank)?);
    let mut shape = vec![OPEN; rank];
    match n.sizes(0) {
        Ok(sizes) if sizes.len() == rank - 2 => {
            shape[layout.spatial_axes()].copy_from_slice(&sizes)
        }
        _ => shape = n.sizes_of_len(0, rank)?,
    }
    shape[0] = shape::merge_size(shape[0], gradient[0])?;
    let channels = &mut shape[layout.channel_axis()];
    if *channels < 0 {
        *channels = filter[rank - 2];
    }
    Ok(shape)
}

pub fn pool(n: Node) -> Shape {
    let rank = if n.name().ends_with("3D") { 5 } else { 4 };
    let input = n.ranked(0, rank)?;
    let (sizes, strides) = match n.name() {
        "MaxPoolV2" => match n.ints(1).and_then(|sizes| Ok((sizes, n.ints(2)?))) {
            Ok(window) => window,
            Err(_) => return Ok(vec![OPEN; rank]),
        },
        _ => (n.attr("ksize")?, n.attr("strides")?),
    };
    valid!(sizes.len() == rank, "a window of {sizes:?} does not suit rank {rank}");
    slide(&input, &known(windows_with_strides(n.0.ir, n.0.op, &sizes, &strides))?)
}

pub fn dilation(n: Node) -> Shape {
    let [height, width, _] = n.dims(1)?;
    slide(&n.ranked(0, 4)?, &windows(n, &[1, height, width, 1])?)
}

pub fn patches(n: Node) -> Shape {
    let sizes: Vec<i64> = n.attr("ksizes")?;
    let mut shape = slide(&n.ranked(0, sizes.len())?, &windows(n, &sizes)?)?;
    let channels = known(shape.last_mut())?;
    *channels = shape::mul(*channels, shape::product(&sizes));
    Ok(shape)
}

/// `SpaceToDepth` and `DepthToSpace`.
pub fn depth_blocks(n: Node) -> Shape {
    let (layout, block) = (layout(n, 4)?, n.attr("block_size")?);
    let mut shape = n.ranked(0, 4)?;
    for (axis, size) in shape.iter_mut().enumerate().skip(1) {
        let is_depth = axis == layout.channel_axis();
        let factor = if is_depth { shape::mul(block, block) } else { block };
        let grows = is_depth == (n.name() == "SpaceToDepth");
        *size = if grows { shape::mul(*size, factor) } else { shape::div(*size, factor)? };
    }
    Ok(shape)
}

pub fn bias_add(n: Node) -> Shape {
    let (mut shape, [channels]) = (n.like(0)?, n.dims(1)?);
    if let Ok(layout) = layout(n, shape.len()) {
        shape[layout.channel_axis()] = shape::merge_size(shape[layout.channel_axis()], channels)?;
    }
    Ok(shape)
}

pub fn bias_gradient(n: Node) -> Shape {
    let channels = n.shape(0).and_then(|shape| Ok(shape[layout(n, shape.len())?.channel_axis()]));
    Ok(vec![channels.unwrap_or(OPEN)])
}

/// The normalized input, then the statistics. The space reserved for gradients has no fixed shape.
pub fn batch_norm(n: Node) -> [Shape; 5] {
    let rank = if n.text("data_format").len() == 5 { 5 } else { 4 };
    [
        n.like(0).or_else(|_| n.ranked(0, rank)),
        n.ranked(1, 1),
        n.ranked(1, 1),
        n.ranked(1, 1),
        n.ranked(1, 1),
    ]
}

/// The shape of the logits.
pub fn cross_entropy(n: Node) -> Known<[i64; 2]> {
    if n.name().starts_with("Sparse") {
        n.dims(0)
    } else {
        known(math::broadcast(n)?.try_into().ok())
    }
}

/// Images with the batch size of one operand, and the height and width that another gives.
pub fn resize(n: Node, batch: usize, size: usize) -> Shape {
    let batch = n.shape(batch).ok().and_then(|shape| shape.first().copied()).unwrap_or(OPEN);
    let [.., channels] = n.dims::<4>(0)?;
    Ok([&[batch], &n.sizes_of_len(size, 2)?[..], &[channels]].concat())
}

pub fn selected_boxes(n: Node) -> Shape {
    Ok(vec![if n.flag("pad_to_max_output_size") { n.size(2) } else { OPEN }])
}

pub fn combined_boxes(n: Node) -> Known<[Shape; 4]> {
    let [batch, _, classes] = n.dims(1)?;
    let per_class = if n.flag("pad_per_class") { shape::mul(n.size(2), classes) } else { i64::MAX };
    let count = n.size(3).min(per_class);
    Ok([vec![batch, count, 4], vec![batch, count], vec![batch, count], vec![batch]].map(Ok))
}

/// Channels, frames and frequencies. A window is padded to a power of two.
pub fn spectrogram(n: Node) -> Shape {
    let [samples, channels] = n.dims(0)?;
    let (window, stride): (i32, i32) = (n.attr("window_size")?, n.attr("stride")?);
    valid!(window > 1 && stride > 0, "a window of {window} cannot move by {stride}");
    let frames = match samples - i64::from(window) {
        _ if samples < 0 => OPEN,
        room => (room.div_euclid(stride.into()) + 1).max(0),
    };
    Ok(vec![channels, frames, i64::from((window as u32).next_power_of_two() / 2 + 1)])
}
