//! The windows of convolutions and windowed reductions.

use crate::attrs::{ints, ints_or};
use crate::dimensions::{Convolution, pick};
use tfmill_ir::{DYNAMIC, Ir, Op, require};

/// How a window slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// May be open for a convolution.
    pub size: i64,
    pub stride: i64,
    /// The distance between the window's elements.
    pub dilation: i64,
    /// The distance that is put between the input's elements.
    pub base_dilation: i64,
    /// Negative amounts crop.
    pub padding: (i64, i64),
}

/// Keeps the arithmetic on windows from overflowing.
const LIMIT: i64 = 1 << 30;

impl Axis {
    /// Takes each element once and alone.
    pub const TRIVIAL: Axis =
        Axis { size: 1, stride: 1, dilation: 1, base_dilation: 1, padding: (0, 0) };

    /// The distance from the window's first element to its last, inclusive.
    pub fn extent(self) -> i64 {
        (self.size - 1) * self.dilation + 1
    }

    /// The number of positions over an input of this size.
    pub fn output_size(self, input: i64) -> i64 {
        if self.size < 0 || !(0..=LIMIT).contains(&input) {
            return DYNAMIC;
        }
        let spread = ((input - 1) * self.base_dilation + 1).max(0);
        let room = spread + self.padding.0 + self.padding.1 - self.extent();
        if room < 0 { 0 } else { room / self.stride + 1 }
    }
}

/// The window along each spatial axis of a convolution.
pub fn of_convolution(ir: &Ir, op: Op) -> Option<Vec<Axis>> {
    let kernel = pick(ir.shape(ir.operand(op, 1)?)?, &Convolution::of(ir, op)?.kernel)?;
    read(ir, op, &kernel[..kernel.len() - 2], "rhs_dilation", "lhs_dilation")
}

/// The window along each axis of a `reduce_window` or `select_and_scatter`.
pub fn of_reduction(ir: &Ir, op: Op) -> Option<Vec<Axis>> {
    let sizes = ints(ir, op, "window_dimensions")?;
    require!(sizes.iter().all(|&size| size > 0));
    read(ir, op, &sizes, "window_dilations", "base_dilations")
}

fn read(ir: &Ir, op: Op, sizes: &[i64], dilations: &str, bases: &str) -> Option<Vec<Axis>> {
    let steps = |name| {
        ints_or(ir, op, name, sizes.len(), 1)
            .filter(|steps| steps.iter().all(|step| (1..=LIMIT).contains(step)))
    };
    let (strides, dilations, bases) = (steps("window_strides")?, steps(dilations)?, steps(bases)?);
    let padding = ints_or(ir, op, "padding", 2 * sizes.len(), 0)?;
    require!(padding.iter().chain(sizes).all(|amount| (-LIMIT..=LIMIT).contains(amount)));
    let axis = |index: usize| Axis {
        size: sizes[index],
        stride: strides[index],
        dilation: dilations[index],
        base_dilation: bases[index],
        padding: (padding[2 * index], padding[2 * index + 1]),
    };
    Some((0..sizes.len()).map(axis).collect())
}
