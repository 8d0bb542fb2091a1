//! Where each element of a view lies in its source.

use std::ops::Range;

use smallvec::SmallVec;

/// One loop of a nest: `size` steps of `stride` source elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loop {
    pub size: usize,
    pub stride: isize,
}

pub(crate) type Loops = SmallVec<[Loop; 4]>;

/// A loop nest that visits source elements in the order of a view. It knows nothing of the view's
/// shape, so reshaping is free, and it is canonical: no loop is trivial and no two can be merged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub offset: usize,
    pub loops: Loops,
}

/// A layout with its loops grouped by the axes of a shape.
pub(crate) struct Axes {
    pub offset: usize,
    pub axes: Vec<Loops>,
}

impl Layout {
    fn new(offset: usize, nest: impl IntoIterator<Item = Loop>) -> Self {
        let mut loops = Loops::new();
        for inner in nest.into_iter().filter(|it| it.size != 1) {
            match loops.last_mut() {
                Some(outer)
                    if inner.stride.checked_mul(inner.size as isize) == Some(outer.stride) =>
                {
                    *outer = Loop { size: outer.size * inner.size, stride: inner.stride };
                }
                _ => loops.push(inner),
            }
        }
        Self { offset, loops }
    }

    pub fn dense(len: usize) -> Self {
        Self::new(0, [Loop { size: len, stride: 1 }])
    }

    /// The source elements, if they are visited once each and in order.
    pub fn as_range(&self) -> Option<Range<usize>> {
        match self.loops[..] {
            [] => Some(self.offset..self.offset + 1),
            [Loop { size, stride: 1 }] => Some(self.offset..self.offset + size),
            _ => None,
        }
    }

    /// The smallest range of the source that holds every visited element.
    pub fn extent(&self) -> Range<usize> {
        let mut extent = self.offset..self.offset + 1;
        for it in &self.loops {
            let reach = it.size.saturating_sub(1) * it.stride.unsigned_abs();
            if it.stride < 0 {
                extent.start -= reach;
            } else {
                extent.end += reach;
            }
        }
        extent
    }

    pub fn is_constant(&self) -> bool {
        self.loops.iter().all(|it| it.stride == 0)
    }

    pub fn source_index(&self, mut index: usize) -> usize {
        let mut position = self.offset;
        for it in self.loops.iter().rev() {
            position = position.wrapping_add_signed((index % it.size) as isize * it.stride);
            index /= it.size;
        }
        position
    }

    /// For a transposition, how many elements lie between two that are neighbours in the source.
    pub fn transposed_row(&self) -> Option<usize> {
        let axis = transposed_loop(&self.loops)?;
        Some(self.loops[axis + 1..].iter().map(|it| it.size).product())
    }

    /// Groups the loops by the axes of `shape`, if those line up with them. No size may be zero.
    pub fn split(&self, shape: &[usize]) -> Option<Axes> {
        let mut rest = self.loops.clone();
        let mut axes = vec![Loops::new(); shape.len()];
        for (axis, &size) in axes.iter_mut().zip(shape).rev() {
            let mut missing = size;
            while missing > 1 {
                let it = rest.pop()?;
                let size = it.size.min(missing);
                if it.size % size != 0 || missing % size != 0 {
                    return None;
                }
                if size < it.size {
                    rest.push(Loop { size: it.size / size, stride: it.stride * size as isize });
                }
                axis.insert(0, Loop { size, stride: it.stride });
                missing /= size;
            }
        }
        Some(Axes { offset: self.offset, axes })
    }
}

impl Axes {
    pub fn join(self) -> Layout {
        Layout::new(self.offset, self.axes.into_iter().flatten())
    }
}

/// The loop that walks along the source, when the innermost one jumps across it.
pub(crate) fn transposed_loop(loops: &[Loop]) -> Option<usize> {
    let (inner, outer) = loops.split_last()?;
    outer.iter().rposition(|it| it.stride == 1).filter(|_| inner.stride > 1)
}
