//! Which input pixels each output pixel of a sliding window reads.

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
}

impl Taps {
    pub fn new(batch: usize, axes: &[Axis]) -> Taps {
        let point =
            Taps { count: 1, batch, axes: axes.to_vec(), inputs: 1, outputs: 1, sources: vec![0] };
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
    pub(crate) fn window(&self, pixel: usize) -> Window<'_> {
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

/// What one output pixel reads.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    /// The first pixel of its image.
    first: usize,
    sources: &'a [usize],
}

impl Window<'_> {
    /// `None` for padding.
    #[inline(always)]
    pub fn source(self, tap: usize) -> Option<usize> {
        let source = self.sources[tap];
        (source != PADDING).then(|| self.first + source)
    }
}
