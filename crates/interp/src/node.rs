//! An op that is about to run, as kernels see it.

use crate::quantized::Quantized;
use bytemuck::Pod;
use rustc_hash::FxHashMap;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use tfmill_ir::{Bytes, Op, OpDef, Query, Tensor, require};
use tfmill_tensor::Element;
use tfmill_tfl::{ACTIVATION, Activation};
use tfmill_vector_kernels::integer::Steps;
use tfmill_vector_kernels::{Axis, Bounds, Filter, Taps};

/// No result is larger, so that a damaged size does not exhaust memory.
pub const MOST_ELEMENTS: usize = 1 << 31;

pub fn fits(shape: &[usize]) -> bool {
    tfmill_tensor::element_count(shape).is_ok_and(|count| count <= MOST_ELEMENTS)
}

/// The elements of a tensor, which are copied only if they lie unaligned.
pub struct Dense<T>(Bytes, PhantomData<T>);

pub type Floats = Dense<f32>;

impl<T: Element + Pod> Dense<T> {
    pub fn of(tensor: &Tensor) -> Option<Dense<T>> {
        require!(tensor.dtype() == T::DTYPE && fits(tensor.shape()));
        let bytes = tensor.bytes();
        let is_aligned = bytemuck::try_cast_slice::<u8, T>(&bytes).is_ok();
        let copy = |bytes: &[u8]| Tensor::vector(T::read_all(bytes)).bytes();
        Some(Dense(if is_aligned { bytes } else { copy(&bytes) }, PhantomData))
    }
}

impl<T: Pod> Deref for Dense<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::try_cast_slice(&self.0).unwrap_or_default()
    }
}

/// What ops keep from one run to the next.
#[derive(Clone, Default)]
pub struct Memory {
    /// Packed weights and tables.
    pub prepared: RefCell<FxHashMap<Op, Arc<dyn Any + Send + Sync>>>,
    pub taps: RefCell<FxHashMap<Op, Arc<Taps>>>,
    pub recurrent: RefCell<FxHashMap<Op, LstmState>>,
    pub noise: Cell<u64>,
}

#[derive(Clone, Default)]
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
    pub quantized: &'a Quantized,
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

    /// The builtin that a TensorFlow op is under another name. For any other op, its own kind.
    pub fn builtin(&self) -> &'static OpDef {
        let twin = self.is_tf().then(|| tfmill_tfl::from_tf(self.name()));
        twin.flatten().unwrap_or(self.ir.def(self.op))
    }

    pub fn is_tf(&self) -> bool {
        self.name().starts_with("tf.")
    }

    pub fn floats(&self, operand: usize) -> Option<(Floats, Tensor)> {
        let tensor = self.constant(operand)?;
        Some((Floats::of(&tensor)?, tensor))
    }

    pub fn operand_steps(&self, operand: usize) -> Option<Steps> {
        self.quantized.steps.get(&self.ir.operand(self.op, operand)?).copied()
    }

    pub fn result_steps(&self) -> Option<Steps> {
        self.quantized.steps.get(self.ir.results(self.op).first()?).copied()
    }

    pub fn steps(&self, operand: usize) -> Option<(Dense<i16>, Tensor, Steps)> {
        let (steps, tensor) = (self.operand_steps(operand)?, self.constant(operand)?);
        Some((Dense::of(&tensor)?, tensor, steps))
    }

    /// Whether all its real operands and results are steps of one grid.
    pub fn keeps_grid(&self) -> bool {
        let values = self.ir.operands(self.op).iter().chain(self.ir.results(self.op));
        let mut real = values.filter(|&&value| self.ir.ty(value).is_float());
        let wanted = self.result_steps();
        wanted.is_some() && real.all(|value| self.quantized.steps.get(value) == wanted.as_ref())
    }

    /// The range of the fused activation.
    pub fn bounds(&self) -> Option<Bounds> {
        let (low, high) = self.get(ACTIVATION).unwrap_or(Activation::None).bounds()?;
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
    pub fn taps(&self, batch: usize, axes: &[Axis]) -> Arc<Taps> {
        let mut known = self.memory.taps.borrow_mut();
        if let Some(taps) = known.get(&self.op).filter(|taps| taps.is_for(batch, axes)) {
            return taps.clone();
        }
        let taps = Arc::new(Taps::new(batch, axes));
        known.insert(self.op, taps.clone());
        taps
    }

    /// What `prepare` makes, which is done only once if it `lasts`.
    pub fn prepared<T: Any + Send + Sync>(
        &self,
        lasts: impl FnOnce() -> bool,
        prepare: impl FnOnce() -> Option<T>,
    ) -> Option<Arc<T>> {
        let known = self.memory.prepared.borrow().get(&self.op).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Some(known);
        }
        let made = Arc::new(prepare()?);
        if lasts() {
            self.memory.prepared.borrow_mut().insert(self.op, made.clone());
        }
        Some(made)
    }

    /// What `pack` makes of an operand, which is done only once if that is a constant.
    pub fn filter(
        &self,
        operand: usize,
        pack: impl FnOnce() -> Option<Filter>,
    ) -> Option<Arc<Filter>> {
        let weights = || self.ir.const_tensor(self.ir.operand(self.op, operand)?);
        let pack = || pack().inspect(|_| weights().iter().for_each(Tensor::release));
        self.prepared(|| weights().is_some(), pack)
    }
}
