//! Sliding windows along one axis, as convolutions and pools use them.

use tfmill_tensor::{Tensor, ensure};

use crate::Result;
use crate::shape::{OPEN, add, mul, product, sizes};

/// A convolution of more multiplications would take seconds.
const MOST_PRODUCTS: i64 = 1 << 26;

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

/// Convolves NHWC images with an HWIO filter, in as many groups as its depth leaves room for.
pub fn convolve(x: &Tensor, filter: &Tensor, [down, across]: [Window; 2]) -> Result<Tensor> {
    ensure!(x.rank() == 4 && filter.rank() == 4, "a convolution needs operands of rank 4");
    ensure!(x.dtype().is_float() && x.dtype() == filter.dtype(), "a convolution needs floats");
    let [batch, height, width, channels] = [0, 1, 2, 3].map(|axis| x.dims()[axis]);
    let [rows, columns, depth, outputs] = [0, 1, 2, 3].map(|axis| filter.dims()[axis]);
    let fits = !x.is_empty() && !filter.is_empty() && channels % depth == 0;
    ensure!(fits && outputs % (channels / depth) == 0, "the filter does not fit the channels");
    let result = [batch, down.output_size(height)?, across.output_size(width)?, outputs];
    let work = product(&[&result[..], &[rows, columns, depth]].concat());
    ensure!((0..=MOST_PRODUCTS).contains(&work), "the convolution is too large");
    // The taps of the window at a position that meet the image, and where they do.
    let taps = |window: Window, size: i64, at: i64| {
        let start = at * window.stride - window.margins(size).map_or(0, |margins| margins.0);
        let place =
            move |tap: i64| (tap, start.saturating_add(tap.saturating_mul(window.dilation)));
        (0..window.size).map(place).filter(move |(_, place)| (0..size).contains(place))
    };
    let (pixels, weights) = (x.to_vec::<f64>(), filter.to_vec::<f64>());
    let element = |at: i64| {
        let (output, pixel) = (at % outputs, at / outputs);
        let (left, top, image) =
            (pixel % result[2], pixel / result[2] % result[1], pixel / result[2] / result[1]);
        let (first, mut sum) = (output / (outputs / (channels / depth)) * depth, 0.0);
        for (row, y) in taps(down, height, top) {
            for (column, x) in taps(across, width, left) {
                let pixel =
                    &pixels[(((image * height + y) * width + x) * channels + first) as usize..];
                let tap =
                    &weights[((row * columns + column) * depth * outputs + output) as usize..];
                let pairs =
                    pixel[..depth as usize].iter().zip(tap.iter().step_by(outputs as usize));
                sum += pairs.map(|(a, b)| a * b).sum::<f64>();
            }
        }
        sum
    };
    Tensor::from_vec(&sizes(&result)?, (0..product(&result)).map(element).collect()).cast(x.dtype())
}
