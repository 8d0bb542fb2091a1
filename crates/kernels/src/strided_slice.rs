//! NumPy-style slicing, as `StridedSlice` encodes it in three vectors and five masks.

use tfmill_tensor::{Span, Tensor, ensure};

use crate::Result;
use crate::shape::{self, OPEN};

/// Bit `i` of each mask speaks of entry `i` of `begin`, `end` and `strides`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Masks {
    pub begin: i64,
    pub end: i64,
    pub ellipsis: i64,
    pub new_axis: i64,
    pub shrink_axis: i64,
}

/// The operands of a slice. `None` is a value that only the run knows.
#[derive(Clone, Debug)]
pub struct StridedSlice {
    pub begin: Vec<Option<i64>>,
    pub end: Vec<Option<i64>>,
    pub strides: Vec<Option<i64>>,
    pub masks: Masks,
}

/// What a slice does to one axis of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisSlice {
    /// The entry of the operands that governs it; none under an ellipsis.
    pub entry: Option<usize>,
    /// The first index, if known.
    pub start: Option<i64>,
    /// How many indices are taken, or [`OPEN`].
    pub len: i64,
    pub step: Option<i64>,
    /// Whether the axis is sure to be taken whole and in order, even if its size is open.
    pub whole: bool,
    /// Whether the result drops the axis.
    pub shrunk: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// One for each axis of the input.
    pub axes: Vec<AxisSlice>,
    /// For each axis of the result, the input's axis; none for a new one.
    pub sources: Vec<Option<usize>>,
}

fn bit(mask: i64, index: usize) -> bool {
    index < 64 && mask >> index & 1 == 1
}

impl StridedSlice {
    pub fn constant(begin: &[i64], end: &[i64], strides: &[i64], masks: Masks) -> Self {
        let known = |values: &[i64]| values.iter().copied().map(Some).collect();
        Self { begin: known(begin), end: known(end), strides: known(strides), masks }
    }

    /// Spells out the slice for an input of this shape.
    pub fn resolve(&self, shape: &[i64]) -> Result<Resolved> {
        let (entries, masks) = (self.begin.len(), self.masks);
        ensure!(
            self.end.len() == entries && self.strides.len() == entries,
            "begin, end and strides differ in length"
        );
        ensure!(masks.ellipsis.count_ones() <= 1, "a slice has several ellipses");
        let indexed =
            (0..entries).filter(|&entry| !bit(masks.ellipsis | masks.new_axis, entry)).count();
        ensure!(indexed <= shape.len(), "{indexed} indices are too many for shape {shape:?}");

        let mut resolved = Resolved { axes: Vec::new(), sources: Vec::new() };
        for entry in 0..entries {
            if bit(masks.ellipsis, entry) {
                resolved.take_whole(shape, shape.len() - indexed);
            } else if bit(masks.new_axis, entry) {
                resolved.sources.push(None);
            } else {
                resolved.push(self.resolve_entry(entry, shape[resolved.axes.len()])?);
            }
        }
        resolved.take_whole(shape, shape.len() - resolved.axes.len());
        Ok(resolved)
    }

    fn resolve_entry(&self, entry: usize, size: i64) -> Result<AxisSlice> {
        let (begin, end, step) = (self.begin[entry], self.end[entry], self.strides[entry]);
        let (from_edge, to_edge) = (bit(self.masks.begin, entry), bit(self.masks.end, entry));
        ensure!(step != Some(0), "a slice has a stride of zero");
        let mut slice = AxisSlice {
            entry: Some(entry),
            start: None,
            len: OPEN,
            step,
            whole: false,
            shrunk: false,
        };

        if bit(self.masks.shrink_axis, entry) {
            ensure!(step.is_none_or(|step| step > 0), "an index has a negative stride");
            let start = match begin {
                Some(index) if size >= 0 => {
                    ensure!(
                        (-size..size).contains(&index),
                        "index {index} is out of range for size {size}"
                    );
                    Some(index.rem_euclid(size))
                }
                index => index.filter(|&index| index >= 0),
            };
            return Ok(AxisSlice {
                start,
                len: 1,
                step: Some(1),
                whole: size == 1,
                shrunk: true,
                ..slice
            });
        }
        let Some(step) = step else { return Ok(slice) };
        if size < 0 {
            let from_start = step > 0 && (from_edge || begin == Some(0));
            slice.start = from_start.then_some(0);
            slice.whole = from_start && to_edge && step == 1;
            return Ok(slice);
        }

        let (first, last) = if step > 0 { (0, size) } else { (size - 1, -1) };
        let clamp = |index: i64| {
            let index = if index < 0 { index + size } else { index };
            index.clamp(first.min(last), first.max(last))
        };
        slice.start = if from_edge { Some(first) } else { begin.map(clamp) };
        let stop = if to_edge { Some(last) } else { end.map(clamp) };
        if let (Some(start), Some(stop)) = (slice.start, stop) {
            let distance = ((stop - start) * step.signum()).max(0) as u64;
            slice.len = distance.div_ceil(step.unsigned_abs()) as i64;
            slice.whole = slice.len == size && (step == 1 || size <= 1);
        }
        Ok(slice)
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let resolved = self.resolve(&input.dims())?;
        let spans = resolved.spans().ok_or_else(|| crate::Error::new("a slice is not constant"))?;
        input.slice(&spans)?.reshape(&shape::sizes(&resolved.shape())?)
    }
}

impl Resolved {
    fn push(&mut self, slice: AxisSlice) {
        if !slice.shrunk {
            self.sources.push(Some(self.axes.len()));
        }
        self.axes.push(slice);
    }

    fn take_whole(&mut self, shape: &[i64], count: usize) {
        for &len in &shape[self.axes.len()..][..count] {
            self.push(AxisSlice {
                entry: None,
                start: Some(0),
                len,
                step: Some(1),
                whole: true,
                shrunk: false,
            });
        }
    }

    /// The shape of the result.
    pub fn shape(&self) -> Vec<i64> {
        self.sources.iter().map(|source| source.map_or(1, |axis| self.axes[axis].len)).collect()
    }

    /// The indices taken along each axis of the input, if all are known.
    pub fn spans(&self) -> Option<Vec<Span>> {
        let span = |axis: &AxisSlice| {
            let (start, len) = (axis.start?.max(0) as usize, axis.len.try_into().ok()?);
            Some(Span { start, len, step: if len > 1 { axis.step? as isize } else { 1 } })
        };
        self.axes.iter().map(span).collect()
    }
}
