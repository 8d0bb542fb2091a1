//! Which input pixels each output pixel of a sliding window reads.

use std::ops::Range;

/// A window's way along one spatial axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding in front.
    pub before: usize,
    /// Whether the window slides over the output, as in the gradient of a convolution.
    pub transposed: bool,
}

impl Axis {
    fn source(self, output: usize, tap: usize) -> Option<usize> {
        let offset = tap.checked_mul(self.dilation)?;
        let source = if self.transposed {
            let spread = (output + self.before).checked_sub(offset)?;
            spread.is_multiple_of(self.stride).then(|| spread.checked_div(self.stride))??
        } else {
            output.checked_mul(self.stride)?.checked_add(offset)?.checked_sub(self.before)?
        };
        (source < self.input).then_some(source)
    }

    fn unpadded(self) -> Range<usize> {
        let is_inside = |at: usize| {
            !self.transposed && (0..self.taps).all(|tap| self.source(at, tap).is_some())
        };
        let start = (0..self.output).find(|&at| is_inside(at)).unwrap_or(self.output);
        start..(start..self.output).rfind(|&at| is_inside(at)).map_or(start, |last| last + 1)
    }
}

const PADDING: usize = usize::MAX;

/// The table for a batch of images with any number of spatial axes. With none, each row of a
/// matrix is an image of one pixel.
pub struct Taps {
    pub(crate) count: usize,
    batch: usize,
    axes: Vec<Axis>,
    /// The pixels of one image.
    inputs: usize,
    outputs: usize,
    /// By output pixel, then by tap.
    sources: Vec<usize>,
    /// The positions along the last axis whose windows meet no padding on that axis.
    unpadded: Range<usize>,
}

impl Taps {
    pub fn new(batch: usize, axes: &[Axis]) -> Taps {
        let (sources, unpadded) = (vec![0], axes.last().map_or(0..0, |axis| axis.unpadded()));
        let point =
            Taps { count: 1, batch, axes: axes.to_vec(), inputs: 1, outputs: 1, sources, unpadded };
        axes.iter().fold(point, Taps::with_axis)
    }

    pub fn is_for(&self, batch: usize, axes: &[Axis]) -> bool {
        self.batch == batch && self.axes == axes
    }

    fn with_axis(self, axis: &Axis) -> Taps {
        let source = |at: usize| axis.source(at / axis.taps, at % axis.taps).unwrap_or(PADDING);
        let own: Vec<usize> = (0..axis.output * axis.taps).map(source).collect();
        let mut sources = Vec::with_capacity(self.sources.len() * own.len());
        for outer in self.sources.chunks(self.count.max(1)) {
            for inner in own.chunks(axis.taps.max(1)) {
                for &row in outer {
                    let start = row.saturating_mul(axis.input);
                    sources.extend(inner.iter().map(|&column| start.saturating_add(column)));
                }
            }
        }
        Taps {
            count: self.count * axis.taps,
            batch: self.batch,
            axes: self.axes,
            inputs: self.inputs * axis.input,
            outputs: self.outputs * axis.output,
            sources,
            unpadded: self.unpadded,
        }
    }

    /// Whether each output pixel reads just the input pixel of its own number.
    pub(crate) fn is_identity(&self) -> bool {
        self.axes.iter().all(|it| (it.taps, it.stride, it.before, it.input) == (1, 1, 0, it.output))
    }

    /// The number of output pixels in the batch.
    pub fn pixels(&self) -> usize {
        self.batch * self.outputs
    }

    #[inline(always)]
    fn window(&self, pixel: usize) -> Window<'_> {
        let (image, at) = match (self.batch, self.outputs) {
            (1, _) => (0, pixel),
            (_, 1) => (pixel, 0),
            (_, outputs) => (pixel / outputs, pixel % outputs),
        };
        Window {
            first: image * self.inputs,
            sources: &self.sources[at * self.count..][..self.count],
        }
    }

    /// For each tap of an output pixel, the input pixel that it reads, unless that is padding.
    #[inline(always)]
    pub fn of(&self, pixel: usize) -> impl Iterator<Item = Option<usize>> {
        let window = self.window(pixel);
        (0..window.sources.len()).map(move |tap| window.source(tap))
    }

    /// Lays the window of each pixel out as a row of `length`, with zeros for padding. An input pixel
    /// takes `pitch` elements, of which the first `depth` are copied.
    #[inline(always)]
    pub(crate) fn copy_windows<T: Copy + Default>(
        &self,
        pixels: Range<usize>,
        input: &[T],
        (pitch, depth): (usize, usize),
        length: usize,
        rows: &mut Vec<T>,
    ) {
        rows.resize(pixels.len() * length, T::default());
        let (mut room, mut pixel) = (Vec::new(), pixels.start);
        while pixel < pixels.end {
            let (count, step) = self.run(pixel, pixels.end);
            let rows = &mut rows[(pixel - pixels.start) * length..];
            let adjoin = |a: &(usize, usize), b: &_| pitch == depth && *b == (a.0 + 1, a.1 + 1);
            for part in self.starts(pixel, 1, &mut room).chunk_by(adjoin) {
                let (from, to) = (&input[part[0].0 * pitch..], &mut rows[part[0].1 * depth..]);
                let strides = (step * pitch, length);
                // For one or three pixels of a picture, a call would take longer than the copy.
                match part.len() * depth {
                    1 => copy_parts(from, to, strides, count, 1),
                    3 => copy_parts(from, to, strides, count, 3),
                    9 => copy_parts(from, to, strides, count, 9),
                    len => copy_parts(from, to, strides, count, len),
                }
            }
            pixel += count;
        }
    }

    /// How many pixels from this one on, and before `end`, have windows that differ only by a shift
    /// along the row, and by how many input pixels each is shifted from the last.
    #[inline(always)]
    pub(crate) fn run(&self, pixel: usize, end: usize) -> (usize, usize) {
        let Some(row) = self.axes.last() else { return (end - pixel, 1) };
        let column = pixel % row.output;
        match self.unpadded.contains(&column) {
            true => ((self.unpadded.end - column).min(end - pixel), row.stride),
            false => (1, 0),
        }
    }

    /// For the taps that meet no padding: where their channels start in the input, and in a filter
    /// with a row for each tap.
    #[inline(always)]
    pub(crate) fn starts<'a>(
        &self,
        pixel: usize,
        channels: usize,
        room: &'a mut Vec<(usize, usize)>,
    ) -> &'a [(usize, usize)] {
        room.resize(self.count, (0, 0));
        let (room, mut count) = (&mut room[..], 0);
        for (tap, source) in self.of(pixel).enumerate() {
            if let Some(source) = source {
                room[count] = (source * channels, tap * channels);
                count += 1;
            }
        }
        &room[..count]
    }
}

#[inline(always)]
fn copy_parts<T: Copy>(
    from: &[T],
    to: &mut [T],
    strides: (usize, usize),
    count: usize,
    len: usize,
) {
    for at in 0..count {
        to[at * strides.1..][..len].copy_from_slice(&from[at * strides.0..][..len]);
    }
}

/// What one output pixel reads.
#[derive(Clone, Copy)]
struct Window<'a> {
    /// The first pixel of its image.
    first: usize,
    sources: &'a [usize],
}

impl Window<'_> {
    /// `None` for padding.
    #[inline(always)]
    fn source(self, tap: usize) -> Option<usize> {
        let source = self.sources[tap];
        (source != PADDING).then(|| self.first + source)
    }
}
