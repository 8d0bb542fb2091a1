//! An op that is about to run, as kernels see it.

use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use tfmill_ir::{Bytes, DType, Op, Query, Tensor, require};
use tfmill_nn::{Axis, Bounds, Filter, Taps};
use tfmill_tfl::Activation;

/// No result is larger, so that a damaged size does not exhaust memory.
pub const MOST_ELEMENTS: usize = 1 << 31;

pub fn fits(shape: &[usize]) -> bool {
    tfmill_tensor::element_count(shape).is_ok_and(|count| count <= MOST_ELEMENTS)
}

/// The elements of a single-precision tensor, which are copied only if they lie unaligned.
pub struct Floats(Bytes);

impl Floats {
    pub fn of(tensor: &Tensor) -> Option<Floats> {
        require!(tensor.dtype() == DType::F32 && fits(tensor.shape()));
        let bytes = tensor.bytes();
        let is_aligned = bytemuck::try_cast_slice::<u8, f32>(&bytes).is_ok();
        Some(Floats(if is_aligned { bytes } else { Bytes::from_owner(Aligned::copy(&bytes)) }))
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::try_cast_slice(&self.0).unwrap_or_default()
    }
}

struct Aligned(Vec<f32>);

impl Aligned {
    fn copy(bytes: &[u8]) -> Aligned {
        let mut floats = vec![0.0; bytes.len() / 4];
        bytemuck::cast_slice_mut(&mut floats).copy_from_slice(bytes);
        Aligned(floats)
    }
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// What ops keep from one run to the next.
#[derive(Default)]
pub struct Memory {
    pub filters: RefCell<FxHashMap<Op, Rc<Filter>>>,
    pub taps: RefCell<FxHashMap<Op, Rc<Taps>>>,
    pub recurrent: RefCell<FxHashMap<Op, LstmState>>,
    pub noise: Cell<u64>,
}

#[derive(Default)]
pub struct LstmState {
    pub hidden: Vec<f32>,
    pub cell: Vec<f32>,
    /// The largest magnitude that the cell has had.
    pub peak: f32,
}

/// Dereferences to the [`Query`] that knows the operands.
pub struct Node<'a> {
    pub query: Query<'a>,
    pub memory: &'a Memory,
    /// Whether its weights are integers, so that the runtime would quantize its input.
    pub is_hybrid: bool,
}

impl<'a> Deref for Node<'a> {
    type Target = Query<'a>;

    fn deref(&self) -> &Query<'a> {
        &self.query
    }
}

impl Node<'_> {
    pub fn name(&self) -> &'static str {
        self.ir.name(self.op)
    }

    pub fn is_tf(&self) -> bool {
        self.name().starts_with("tf.")
    }

    pub fn floats(&self, operand: usize) -> Option<(Floats, Tensor)> {
        let tensor = self.constant(operand)?;
        Some((Floats::of(&tensor)?, tensor))
    }

    /// The range of the fused activation.
    pub fn bounds(&self) -> Option<Bounds> {
        let (low, high) =
            self.get("fused_activation_function").unwrap_or(Activation::None).bounds()?;
        Some(Bounds(low as f32, high as f32))
    }

    /// One for each channel; zeros if the operand is left out.
    pub fn bias(&self, operand: usize, channels: usize) -> Option<Vec<f32>> {
        let Some(bias) = self.constant(operand).filter(|_| !self.is_tf()) else {
            return Some(vec![0.0; channels]);
        };
        Some(Floats::of(&bias.broadcast_to(&[channels]).ok()?)?.to_vec())
    }

    /// The table is made again only if the sizes have changed.
    pub fn taps(&self, batch: usize, axes: &[Axis]) -> Rc<Taps> {
        let mut known = self.memory.taps.borrow_mut();
        if let Some(taps) = known.get(&self.op).filter(|taps| taps.is_for(batch, axes)) {
            return taps.clone();
        }
        let taps = Rc::new(Taps::new(batch, axes));
        known.insert(self.op, taps.clone());
        taps
    }

    /// What `pack` makes of an operand, which is done only once if that is a constant.
    pub fn filter(
        &self,
        operand: usize,
        pack: impl FnOnce() -> Option<Filter>,
    ) -> Option<Rc<Filter>> {
        if let Some(filter) = self.memory.filters.borrow().get(&self.op) {
            return Some(filter.clone());
        }
        let filter = Rc::new(pack()?);
        if let Some(weights) = self.ir.const_tensor(self.ir.operand(self.op, operand)?) {
            weights.release();
            self.memory.filters.borrow_mut().insert(self.op, filter.clone());
        }
        Some(filter)
    }
}
