//! Sliding windows along one axis, as convolutions and pools use them.

use tfmill_tensor::ensure;

use crate::Result;
use crate::shape::{OPEN, add, mul};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    Valid,
    /// As much as gives one output for each stride, with any odd element at the end.
    Same,
    /// The amounts before and after.
    Explicit(i64, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// May be open.
    pub size: i64,
    pub stride: i64,
    pub dilation: i64,
    pub padding: Padding,
}

impl Window {
    /// The distance from its first element to its last, inclusive.
    pub fn extent(self) -> i64 {
        if self.size > 0 { add(mul(self.size - 1, self.dilation), 1) } else { self.size }
    }

    /// The number of positions over an input of this size.
    pub fn output_size(self, input: i64) -> Result<i64> {
        ensure!(self.stride > 0 && self.dilation > 0, "strides and dilations must be positive");
        let padded = match self.padding {
            Padding::Same if input > 0 => return Ok((input - 1) / self.stride + 1),
            Padding::Same => return Ok(input),
            Padding::Valid => input,
            Padding::Explicit(before, after) => {
                ensure!(before >= 0 && after >= 0, "paddings must not be negative");
                add(input, add(before, after))
            }
        };
        let extent = self.extent();
        if padded < 0 || extent < 0 {
            return Ok(OPEN);
        }
        let reach = (padded - extent).saturating_add(self.stride);
        ensure!(reach >= 0, "a window of {extent} does not fit size {padded}");
        Ok(reach / self.stride)
    }

    /// The padding before and after an input of this size, unless it depends on an open one.
    pub fn margins(self, input: i64) -> Option<(i64, i64)> {
        match self.padding {
            Padding::Valid => Some((0, 0)),
            Padding::Explicit(before, after) => Some((before, after)),
            Padding::Same => {
                let extent = Some(self.extent()).filter(|&extent| extent > 0 && self.stride > 0)?;
                let last = match input {
                    _ if self.stride == 1 || extent == 1 => 1,
                    ..0 => return None,
                    _ => (input - 1).rem_euclid(self.stride) + 1,
                };
                let total = (extent - last).max(0);
                Some((total / 2, total - total / 2))
            }
        }
    }
}
