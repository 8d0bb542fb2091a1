//! How the attributes of convolutions and pools describe their images and windows.

use std::ops::Range;

use tfmill_ir::{Ir, Op, require};
use tfmill_kernels::window::{Padding, Window};

/// Which axes of an image are which. The batch always comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub rank: usize,
    pub channels_first: bool,
}

impl Layout {
    /// The `data_format` of an op on images of this rank, which is at least 2.
    pub fn of(ir: &Ir, op: Op, rank: usize) -> Option<Layout> {
        let channels_first = match ir.str_attr(op, "data_format").unwrap_or("NHWC") {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => false,
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => true,
            _ => return None,
        };
        (rank >= 2).then_some(Layout { rank, channels_first })
    }

    pub fn channel_axis(self) -> usize {
        if self.channels_first { 1 } else { self.rank - 1 }
    }

    pub fn spatial_axes(self) -> Range<usize> {
        if self.channels_first { 2..self.rank } else { 1..self.rank - 1 }
    }
}

/// The window along each axis of the op's input, batch and channels included, given its sizes.
pub fn windows(ir: &Ir, op: Op, sizes: &[i64]) -> Option<Vec<Window>> {
    windows_with_strides(ir, op, sizes, &ir.get::<Vec<i64>>(op, "strides")?)
}

/// As [`windows`], for ops whose strides are not the attribute `strides`.
pub fn windows_with_strides(
    ir: &Ir,
    op: Op,
    sizes: &[i64],
    strides: &[i64],
) -> Option<Vec<Window>> {
    let dilations: Vec<i64> =
        ir.get(op, "dilations").or_else(|| ir.get(op, "rates")).unwrap_or_default();
    let explicit: Vec<i64> = ir.get(op, "explicit_paddings").unwrap_or_default();
    require!(
        strides.len() == sizes.len() && (dilations.is_empty() || dilations.len() == sizes.len())
    );
    let window = |axis: usize| {
        let padding = match ir.str_attr(op, "padding")? {
            "VALID" => Padding::Valid,
            "SAME" => Padding::Same,
            "EXPLICIT" => Padding::Explicit(*explicit.get(2 * axis)?, *explicit.get(2 * axis + 1)?),
            _ => return None,
        };
        let dilation = dilations.get(axis).copied().unwrap_or(1);
        Some(Window { size: sizes[axis], stride: strides[axis], dilation, padding })
    };
    (0..sizes.len()).map(window).collect()
}
