//! How to produce the elements of a tensor, in order.

use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use crate::arithmetic::Conversion;
use crate::layout::{Axes, Layout};
use crate::{BinaryOp, DType, copy, mapping};

/// Elements per unit of parallel work: a tile and its operands fit the second-level cache.
const TILE: usize = 1 << 16;
/// Elements of an operand that are staged at a time, in the first-level cache.
const STAGE: usize = 1 << 12;

/// A sequence of elements. Its type and length are its holder's to know. Views are pushed down to
/// the leaves, so any range of it can be computed without the rest.
#[derive(Clone)]
pub(crate) enum Recipe {
    /// A view of bytes that are mapped or owned, and possibly unaligned.
    Stored(Bytes, Layout),
    /// A view that does not compose with those under it, whose `usize` elements are computed first.
    Staged(Arc<Recipe>, usize, Layout),
    Zip(BinaryOp, Arc<Recipe>, Arc<Recipe>),
    Cast(Conversion, Arc<Recipe>),
}

/// Rearranges the axes of a layout, or declines.
pub(crate) type Rearrange<'a> = &'a dyn Fn(Axes) -> Option<Axes>;

impl Recipe {
    pub fn dense(bytes: Bytes, len: usize) -> Self {
        Self::Stored(bytes, Layout::dense(len))
    }

    /// The number of steps that one element takes.
    pub fn cost(&self) -> usize {
        match self {
            Self::Stored(..) => 1,
            Self::Staged(inner, ..) | Self::Cast(_, inner) => 1 + inner.cost(),
            Self::Zip(_, lhs, rhs) => 1 + lhs.cost() + rhs.cost(),
        }
    }

    /// The bytes of the largest elements that it reads or makes.
    pub fn widest_source(&self, dtype: DType) -> usize {
        match self {
            Self::Stored(..) | Self::Staged(..) => dtype.size(),
            Self::Zip(_, lhs, rhs) => lhs.widest_source(dtype).max(rhs.widest_source(dtype)),
            Self::Cast(how, inner) => inner.widest_source(how.from).max(dtype.size()),
        }
    }

    pub fn is_constant(&self) -> bool {
        match self {
            Self::Stored(_, layout) | Self::Staged(_, _, layout) => layout.is_constant(),
            Self::Zip(_, lhs, rhs) => lhs.is_constant() && rhs.is_constant(),
            Self::Cast(_, inner) => inner.is_constant(),
        }
    }

    /// The elements where they lie, if they need no work.
    pub fn as_bytes(&self, dtype: DType) -> Option<Bytes> {
        let Self::Stored(bytes, layout) = self else { return None };
        let range = layout.as_range()?;
        Some(bytes.slice(range.start * dtype.size()..range.end * dtype.size()))
    }

    /// Applies a view to every leaf, if it composes with them all.
    pub fn rearranged(&self, shape: &[usize], view: Rearrange) -> Option<Self> {
        let compose = |layout: &Layout| Some(view(layout.split(shape)?)?.join());
        let child = |recipe: &Self| recipe.rearranged(shape, view).map(Arc::new);
        Some(match self {
            Self::Stored(bytes, layout) => Self::Stored(bytes.clone(), compose(layout)?),
            Self::Staged(inner, len, layout) => Self::Staged(inner.clone(), *len, compose(layout)?),
            Self::Zip(op, lhs, rhs) => Self::Zip(*op, child(lhs)?, child(rhs)?),
            Self::Cast(how, inner) => Self::Cast(*how, child(inner)?),
        })
    }

    /// The columns of the elements, taken as a matrix.
    pub fn transposed(&self, shape: [usize; 2]) -> Option<Self> {
        self.rearranged(&shape, &|mut view| {
            view.axes.reverse();
            Some(view)
        })
    }

    /// The same elements with every staged source computed, ready to be read in bulk.
    pub fn unstaged(&self, dtype: DType) -> Self {
        let child = |recipe: &Self, dtype| Arc::new(recipe.unstaged(dtype));
        match self {
            Self::Stored(..) => self.clone(),
            Self::Staged(inner, len, layout) if layout.extent().len() < len / 16 => {
                let (extent, mut layout) = (layout.extent(), layout.clone());
                let mut bytes = vec![0; extent.len() * dtype.size()];
                inner.fill(dtype, extent.start, &mut bytes);
                layout.offset -= extent.start;
                Self::Stored(bytes.into(), layout)
            }
            Self::Staged(inner, len, layout) => {
                Self::Stored(inner.evaluate(dtype, *len), layout.clone())
            }
            Self::Zip(op, lhs, rhs) => Self::Zip(*op, child(lhs, dtype), child(rhs, dtype)),
            Self::Cast(how, inner) => Self::Cast(*how, child(inner, how.from)),
        }
    }

    /// The longest row of any transposition in the recipe.
    pub fn transposed_row(&self) -> Option<usize> {
        match self {
            Self::Stored(_, layout) | Self::Staged(_, _, layout) => layout.transposed_row(),
            Self::Zip(_, lhs, rhs) => lhs.transposed_row().max(rhs.transposed_row()),
            Self::Cast(_, inner) => inner.transposed_row(),
        }
    }

    /// After how many elements a broadcast repeats itself.
    fn period(&self) -> Option<usize> {
        let Self::Stored(_, layout) = self else { return None };
        let (outer, inner) = layout.loops.split_first()?;
        (outer.stride == 0).then(|| inner.iter().map(|it| it.size).product())
    }

    /// Elements per tile. A transposition takes enough rows to use whole cache lines.
    pub fn tile_len(&self) -> usize {
        match self.transposed_row() {
            Some(row) if row <= TILE / 16 => TILE.next_multiple_of(64 * row),
            Some(row) if row <= TILE => TILE.next_multiple_of(32 * row),
            _ => TILE,
        }
    }

    /// Computes elements from the `start`-th on until `out` is full.
    pub fn fill(&self, dtype: DType, start: usize, out: &mut [u8]) {
        let size = dtype.size();
        match self {
            Self::Stored(bytes, layout) => copy::gather(bytes, layout, size, start, out),
            Self::Staged(inner, _, layout) => {
                for (index, element) in out.chunks_exact_mut(size).enumerate() {
                    inner.fill(dtype, layout.source_index(start + index), element);
                }
            }
            Self::Zip(op, lhs, rhs) => {
                lhs.fill(dtype, start, out);
                rhs.stage(dtype, start, out, size, &|rhs, out| op.apply_in_place(dtype, out, rhs));
            }
            Self::Cast(how, inner) => {
                inner.stage(how.from, start, out, size, &|x, out| how.apply(x, dtype, out));
            }
        }
    }

    /// Hands `consume` matching runs of this recipe and of `out`, whose elements take `out_size`.
    fn stage(
        &self,
        dtype: DType,
        start: usize,
        out: &mut [u8],
        out_size: usize,
        consume: &dyn Fn(&[u8], &mut [u8]),
    ) {
        let len = out.len() / out_size;
        // The scales of channels, say, need to be staged only once.
        let period = self.period().filter(|&period| period <= STAGE);
        let run = match period {
            Some(period) => STAGE / period * period,
            None if self.transposed_row().is_some() => len,
            None => STAGE,
        };
        let run = run.min(len).max(1);
        let mut buffer = vec![0; run * dtype.size()];
        for (index, out) in out.chunks_mut(run * out_size).enumerate() {
            let staged = &mut buffer[..out.len() / out_size * dtype.size()];
            if index == 0 || period.is_none() {
                self.fill(dtype, start + index * run, staged);
            }
            consume(staged, out);
        }
    }

    /// Computes every element into `out`, in parallel if there are many.
    pub fn fill_all(&self, dtype: DType, out: &mut [u8]) {
        let recipe = self.unstaged(dtype);
        let tile = recipe.tile_len();
        if out.len() <= tile * dtype.size() {
            return recipe.fill(dtype, 0, out);
        }
        let tiles = out.par_chunks_mut(tile * dtype.size()).enumerate();
        tiles.for_each(|(index, out)| recipe.fill(dtype, index * tile, out));
        recipe.release(dtype);
    }

    pub fn evaluate(&self, dtype: DType, len: usize) -> Bytes {
        self.as_bytes(dtype).unwrap_or_else(|| {
            let mut out = vec![0; len * dtype.size()];
            self.fill_all(dtype, &mut out);
            out.into()
        })
    }

    /// Gives back the mapped pages that the recipe reads.
    pub fn release(&self, dtype: DType) {
        match self {
            Self::Stored(bytes, layout) => {
                let extent = layout.extent();
                let range = extent.start * dtype.size()..extent.end * dtype.size();
                mapping::release(bytes.get(range).unwrap_or_default());
            }
            Self::Staged(inner, ..) => inner.release(dtype),
            Self::Zip(_, lhs, rhs) => [lhs, rhs].iter().for_each(|it| it.release(dtype)),
            Self::Cast(how, inner) => inner.release(how.from),
        }
    }
}
