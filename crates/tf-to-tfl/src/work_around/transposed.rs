//! Transposed convolutions with options that the builtin lacks.

use crate::legalize::window::Window;
use tfmill_ir::{Tensor, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas!["tf.Conv2DBackpropInput" => plain_window];

/// Channels go last, dilation goes into the filter, and explicit padding is cropped afterwards.
fn plain_window(site: Site) -> Option<Expr> {
    let [mut sizes, filter, mut x] = site.inputs()?;
    let window = Window::of(&site.graph.ir(), site.op)?;
    let (&[stride_h, stride_w], graph) = (&window.strides[..], site.graph) else { return None };
    require!(window.channels_first || window.is_dilated() || !window.margins.is_empty());
    require!(sizes.ty().dim(0)? == 4);
    if window.channels_first {
        (sizes, x) = (sizes.gather(graph.ints(&[0, 2, 3, 1]), 0), x.transpose(&[0, 2, 3, 1]));
    }
    let margins: Vec<i64> = window.margins.iter().map(|&margin| margin.into()).collect();
    let [top, bottom, left, right] = margins.try_into().unwrap_or([0; 4]);
    let filter = spread(spread(filter, 0, window.dilations[0])?, 1, window.dilations[1])?;
    let padded = (graph.op(
        "tf.Conv2DBackpropInput",
        &[sizes + graph.ints(&[0, top + bottom, left + right, 0]), filter, x],
    ))
    .attr("strides", vec![1, i64::from(stride_h), stride_w.into(), 1])
    .attr("padding", window.padding)
    .emit_to(x.element());
    let y = if window.margins.is_empty() {
        padded
    } else {
        padded.apply("tf.Slice", &[graph.ints(&[0, top, left, 0]), sizes])
    };
    Some(if window.channels_first { y.transpose(&[0, 3, 1, 2]) } else { y })
}

/// Puts `dilation - 1` zeros between the neighbours along an axis.
fn spread(filter: Expr, axis: usize, dilation: i32) -> Option<Expr> {
    const LONGEST_FILTER: i32 = 1 << 16;
    if dilation == 1 {
        return Some(filter);
    }
    let size = i32::try_from(filter.ty().dim(axis as i64)?).ok()?;
    let last =
        (size - 1).checked_mul(dilation).filter(|last| (0..LONGEST_FILTER).contains(last))?;
    let mut margins = [(0, 0); 4];
    margins[axis] = (0, 1);
    let sources =
        (0..=last).map(|place| if place % dilation == 0 { place / dilation } else { size });
    Some(
        filter
            .pad(&margins, 0.0)
            .gather(filter.graph.constant(Tensor::vector(sources.collect())), axis as i64),
    )
}
