//! How an op treats the axes of its operands, and so whether it can work on them in another order.

use tfmill_ir::{Ir, Name, Op};

use crate::Spec;

/// An op states this under `axes`, unless its [`crate::Family`] says it already.
#[derive(Clone, Copy)]
pub enum Axes {
    /// Each axis has a meaning of its own, as in an NHWC image, or nothing is known.
    Fixed,
    /// Treats all axes alike. Its operands broadcast.
    Alike,
    /// Treats all axes alike if its operands have one rank.
    AlikeAtOneRank,
    /// Treats all axes but the first alike. Its second operand broadcasts, and lacks that one.
    AlikeInBatch,
    /// Works along the last axis of operand 0, and treats the others alike.
    Last,
    /// Works along the named axes, which its results have too.
    Along(Data, Named),
    /// Its results lack the named axes of operand 0, unless it has [`crate::KEEP_DIMS`].
    Drops(Named),
    /// Its result has the named axis, and its operands do not.
    Adds(Data, Named),
    /// These operands have an entry, or a row, for each axis of operand 0.
    Listed(&'static [usize]),
    /// Indexes operand 0 as NumPy does, by three lists and five masks.
    Indexed,
    /// Splits and merges neighbouring axes of operand 0, into the shape that is operand 1.
    Regroups,
    /// Gives the sizes of operand 0.
    Measures,
    /// The op's attributes or operands decide.
    Depends(fn(&Ir, Op) -> Axes),
}

/// The operands whose axes an op works on.
#[derive(Clone, Copy)]
pub enum Data {
    All,
    At(usize),
}

/// Where an op holds an axis, or a list of them.
#[derive(Clone, Copy)]
pub enum Named {
    ByAttr(Name),
    ByOperand(usize),
}

impl Axes {
    /// Never [`Axes::Depends`].
    pub fn of(ir: &Ir, op: Op) -> Axes {
        match Spec::of(ir, op).map_or(Axes::Fixed, |spec| spec.axes) {
            Axes::Depends(decide) => decide(ir, op),
            axes => axes,
        }
    }
}

impl Named {
    /// The axes, if they are constant. They may count from the end.
    pub fn read(self, ir: &Ir, op: Op) -> Option<Vec<i64>> {
        match self {
            Named::ByAttr(name) => ir.get(op, name).or_else(|| Some(vec![ir.get(op, name)?])),
            Named::ByOperand(position) => ir.const_ints(ir.operand(op, position)?),
        }
    }
}
