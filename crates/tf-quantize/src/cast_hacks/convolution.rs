//! Convolutions. Their input is padded with its zero point, so that every window sums alike.

use super::Centred;
use prost::Message;
use tfmill_ir::{Bytes, Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_kernels::window::Window;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::image::{self, Layout};
use tfmill_tf::xla::ConvolutionDimensions;

pub fn replace(site: Site) -> Option<Expr> {
    Some(sums(site)?.cast(site.ty().element()))
}

/// Sums that are wanted as integers need no way through floats, which lose their last digits.
pub fn replace_with_cast(cast: Site) -> Option<Expr> {
    let [floats] = cast.inputs().filter(|_| cast.ty().element() == Type::I32)?;
    let layer = floats.producer().filter(|_| floats.has_one_use())?;
    require!(matches!(layer.name(), "tf.Conv2D" | "tf.Conv3D" | "tf.DepthwiseConv2dNative"));
    sums(layer)
}

fn sums(site: Site) -> Option<Expr> {
    let ([input, filter], graph) = (site.inputs()?, site.graph);
    let (input, mut filter) = (Centred::of(input)?.unshielded(), Centred::weights(filter)?);
    let mut shape = filter.bytes.static_shape()?.to_vec();
    let (rank, channels) = (shape.len(), input.bytes.ty().dim(-1)?);
    require!(filter.zero_point == 0 && rank > 2 && input.bytes.rank() == Some(rank));
    require!(!Layout::of(&graph.ir(), site.op, rank)?.channels_first);
    require!(input.is_uniform_along(&(1..rank as i64).collect::<Vec<_>>()));
    let spatial = rank - 2;
    if site.name() == "tf.DepthwiseConv2dNative" {
        (shape[spatial], shape[spatial + 1]) = (1, shape[spatial].checked_mul(shape[spatial + 1])?);
        filter.bytes = filter.bytes.reshape(&shape);
    }
    let windows = image::windows(&graph.ir(), site.op, &[&[1], &shape[..spatial], &[1]].concat())?;
    require!(windows.iter().all(|window| window.stride > 0 && window.dilation > 0));
    let each = |part: fn(&Window) -> i64| {
        graph.ints(&windows[1..=spatial].iter().map(part).collect::<Vec<_>>())
    };
    let operands = [
        padded(input, &windows)?,
        filter.bytes,
        each(|window| window.stride),
        graph.constant(Tensor::from_vec(&[spatial, 2], vec![0i32; 2 * spatial])),
        each(|_| 1),
        each(|window| window.dilation),
        graph.int(channels.checked_div(shape[spatial])?),
    ];
    let convolution = graph.op("tf.XlaConvV2", &operands).terse().attr("precision_config", "");
    let mut sums = convolution
        .attr("dimension_numbers", dimensions(spatial as i64))
        .emit_as(site.ty().with_element(Type::I32));
    let totals = || filter.sum(&(0..rank as i64 - 1).collect::<Vec<_>>());
    if let Some(zero_points) = input.computed {
        sums = sums - zero_points * totals();
    } else if input.zero_point != 0 {
        let share = totals() * input.zero_point as f64;
        sums = sums - share.reshape(&[vec![1; rank - 1], vec![shape[rank - 1]]].concat());
    }
    Some(sums)
}

fn dimensions(spatial: i64) -> Bytes {
    let dimensions = ConvolutionDimensions {
        input_batch: 0,
        input_feature: spatial + 1,
        input_spatial: (1..=spatial).collect(),
        kernel_input_feature: spatial,
        kernel_output_feature: spatial + 1,
        kernel_spatial: (0..spatial).collect(),
        output_batch: 0,
        output_feature: spatial + 1,
        output_spatial: (1..=spatial).collect(),
    };
    dimensions.encode_to_vec().into()
}

fn padded<'g>(input: Centred<'g>, windows: &[Window]) -> Option<Expr<'g>> {
    let (bytes, graph) = (input.bytes, input.bytes.graph);
    let known: Vec<_> =
        windows.iter().zip(bytes.shape()?).map(|(window, &size)| window.margins(size)).collect();
    let filler = bytes.scalar(input.zero_point as f64);
    let margins = match known.iter().copied().collect::<Option<Vec<_>>>() {
        Some(margins) if margins.iter().all(|&it| it == (0, 0)) => return Some(bytes),
        Some(margins) => {
            let flat = margins.iter().flat_map(|&(before, after)| [before as i32, after as i32]);
            graph.constant(Tensor::from_vec(&[margins.len(), 2], flat.collect()))
        }
        None => {
            let (sizes, mut parts) = (bytes.measure(Type::I32), vec![graph.int(0)]);
            for (axis, (window, known)) in (0..).zip(windows.iter().zip(&known)) {
                let ends = known.map(|(before, after)| [graph.int(before), graph.int(after)]);
                parts.extend(
                    ends.unwrap_or_else(|| same_margins(sizes.at(0, axis), *window))
                        .map(|it| it.reshape(&[1])),
                );
            }
            let shape = graph.longs(&[windows.len() as i64, 2]);
            graph.op("tf.Concat", &parts).emit().apply("tf.Reshape", &[shape])
        }
    };
    let grown = |(&size, known): (&i64, &Option<(i64, i64)>)| {
        known.map_or(-1, |(before, after)| shape::add(size, before + after))
    };
    let sizes: Vec<_> = bytes.shape()?.iter().zip(&known).map(grown).collect();
    let ty = bytes.ty().with_shape(&sizes);
    let Some(zero_points) = input.computed else {
        return Some(bytes.op("tf.PadV2", &[margins, filler]).emit_as(ty));
    };
    // A pad has one filler for all images.
    let steps = (bytes.cast(Type::I32) - zero_points).op("tf.Pad", &[margins]);
    Some((steps.emit_as(ty.with_element(Type::I32)) + zero_points).cast(Type::I8))
}

/// What SAME pads an axis of open size with: the last window starts within the last stride.
fn same_margins(size: Expr, window: Window) -> [Expr; 2] {
    let last = (size - 1.0).floor_mod(window.stride as f64) + 1.0;
    let total = (window.extent() as f64 - last).max(0.0);
    let before = total.floor_div(2.0);
    [before, total - before]
}
