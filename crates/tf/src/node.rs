//! An op as shape functions and kernels read it: whatever they cannot learn stops them with `?`.

use tfmill_ir::{Attr, DType, FromAttr, Query, Tensor, Type};
use tfmill_kernels::Error;
use tfmill_kernels::shape::OPEN;

/// TensorFlow's own limit on the rank of a tensor.
const MAX_RANK: i64 = 254;

pub(crate) enum Stuck {
    /// Too little is known of the operands.
    Unknown,
    /// The op would fail if it ran.
    Invalid(Error),
}

impl From<Error> for Stuck {
    fn from(error: Error) -> Stuck {
        Stuck::Invalid(error)
    }
}

pub(crate) type Known<T> = Result<T, Stuck>;
pub(crate) type Shape = Known<Vec<i64>>;

pub(crate) fn known<T>(value: Option<T>) -> Known<T> {
    value.ok_or(Stuck::Unknown)
}

/// Stops with [`Stuck::Invalid`] unless the condition holds.
macro_rules! valid {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(tfmill_kernels::Error::new(format!($($message)+)).into());
        }
    };
}
pub(crate) use valid;

/// `rank` open sizes.
pub(crate) fn open(rank: i64) -> Shape {
    known((0..=MAX_RANK).contains(&rank).then(|| vec![OPEN; rank as usize]))
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(pub &'a Query<'a>);

impl<'a> Node<'a> {
    /// The name without `tf.`.
    pub fn name(self) -> &'static str {
        self.0.ir.name(self.0.op).get("tf.".len()..).unwrap_or_default()
    }

    pub fn operand_count(self) -> usize {
        self.0.operand_count()
    }

    pub fn last_operand(self) -> Known<usize> {
        known(self.operand_count().checked_sub(1))
    }

    pub fn result_count(self) -> usize {
        self.0.ir.results(self.0.op).len()
    }

    pub fn ty(self, operand: usize) -> Known<Type> {
        known(self.0.ty(operand))
    }

    pub fn shape(self, operand: usize) -> Known<&'static [i64]> {
        known(self.0.shape(operand))
    }

    /// A copy of an operand's shape.
    pub fn like(self, operand: usize) -> Shape {
        Ok(self.shape(operand)?.to_vec())
    }

    /// The shape of an operand that must have this rank.
    pub fn ranked(self, operand: usize, rank: usize) -> Shape {
        let Ok(shape) = self.like(operand) else { return Ok(vec![OPEN; rank]) };
        valid!(shape.len() == rank, "operand {operand} has shape {shape:?}, but needs rank {rank}");
        Ok(shape)
    }

    pub fn dims<const RANK: usize>(self, operand: usize) -> Known<[i64; RANK]> {
        known(self.ranked(operand, RANK)?.try_into().ok())
    }

    /// The leading and the last `N` sizes of an operand.
    pub fn split_last<const N: usize>(self, operand: usize) -> Known<(&'static [i64], [i64; N])> {
        let shape = self.shape(operand)?;
        valid!(
            shape.len() >= N,
            "operand {operand} has shape {shape:?}, but needs {N} axes or more"
        );
        known(shape.split_last_chunk().map(|(leading, last)| (leading, *last)))
    }

    /// The sizes of an operand after its first `count`.
    pub fn after(self, operand: usize, count: usize) -> Known<&'static [i64]> {
        let shape = self.shape(operand)?;
        valid!(
            shape.len() >= count,
            "operand {operand} has shape {shape:?}, but needs {count} axes or more"
        );
        Ok(&shape[count..])
    }

    pub fn tensor(self, operand: usize) -> Known<Tensor> {
        known(self.0.constant(operand))
    }

    pub fn tensors(self, operands: std::ops::Range<usize>) -> Known<Vec<Tensor>> {
        operands.map(|operand| self.tensor(operand)).collect()
    }

    pub fn ints(self, operand: usize) -> Known<Vec<i64>> {
        known(self.0.ints(operand))
    }

    pub fn int(self, operand: usize) -> Known<i64> {
        known(self.0.int(operand))
    }

    /// The size that a scalar operand gives, or open.
    pub fn size(self, operand: usize) -> i64 {
        self.int(operand).unwrap_or(OPEN).max(OPEN)
    }

    /// The elements of a short integer operand whose length is known.
    pub fn partial(self, operand: usize) -> Known<Vec<Option<i64>>> {
        self.0.partial(operand).map_or_else(
            || Ok(vec![None; open(known(self.ty(operand)?.num_elements())?)?.len()]),
            Ok,
        )
    }

    /// An operand read as sizes, which are open where they are not known.
    pub fn sizes(self, operand: usize) -> Shape {
        let sizes = self.partial(operand)?;
        known((sizes.len() as i64 <= MAX_RANK * 2).then_some(()))?;
        Ok(sizes.into_iter().map(|size| size.unwrap_or(OPEN)).collect())
    }

    /// As [`Node::sizes`], for an operand that must have `count` elements.
    pub fn sizes_of_len(self, operand: usize, count: usize) -> Shape {
        let sizes = self.sizes(operand).unwrap_or_else(|_| vec![OPEN; count]);
        valid!(sizes.len() == count, "operand {operand} has {} elements, not {count}", sizes.len());
        Ok(sizes)
    }

    pub fn attr<T: FromAttr>(self, name: &str) -> Known<T> {
        known(self.0.get(name))
    }

    pub fn text(self, name: &str) -> &'a str {
        self.0.str_attr(name).unwrap_or_default()
    }

    pub fn flag(self, name: &str) -> bool {
        self.0.flag(name)
    }

    pub fn shape_attr(self, name: &str) -> Shape {
        match self.0.ir.attr(self.0.op, name) {
            Some(Attr::Shape(Some(shape))) => Ok(shape.to_vec()),
            _ => Err(Stuck::Unknown),
        }
    }

    pub fn result_dtype(self, result: usize) -> Known<DType> {
        known(self.0.result_type(result).and_then(Type::dtype))
    }

    /// What the resource or variant at an operand holds.
    pub fn held(self, operand: usize) -> Known<Type> {
        match *self.ty(operand)?.params() {
            [held] => Ok(held),
            _ => Err(Stuck::Unknown),
        }
    }
}
