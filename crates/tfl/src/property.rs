//! What an op either is or is not.

use tfmill_ir::{Ir, Op};

use crate::Spec;

/// An op lists its properties under `is`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// Its kernel applies the fused activation. Some others have the option and ignore it.
    Activates,
    /// A constant, whose elements the file holds in a tensor: plain, quantized or sparse.
    Stored,
    /// Keeps the real numbers, and puts them onto a grid or takes them off one.
    ChangesGrid,
    /// Needs the sizes of its operand, and none of the elements.
    ReadsOnlyShape,
    /// Cuts, pads or repeats operand 0, along whichever axes its other operands say.
    ChangesSizes,
    /// Gives the largest or the smallest of several elements of operand 0.
    TakesExtreme,
    /// Gives the larger or the smaller of two operands, element by element.
    TakesExtremeOperand,
    /// Takes each element from operand 1 or operand 2, as operand 0 says.
    Selects,
    /// Takes the exponential of its operand, so that a very negative element counts for nothing.
    Exponentiates,
    /// Its results are whole numbers, though they may be held as floats.
    GivesWholeNumbers,
    /// Its results are squares.
    GivesSquares,
    /// A positive factor on each channel of operand 0 comes out as the same factor on that channel
    /// of the result, if the op leaves the last axis as it is.
    PassesFactors,
}

impl Property {
    pub fn holds(self, ir: &Ir, op: Op) -> bool {
        Spec::of(ir, op).is_some_and(|spec| spec.is.contains(&self))
    }
}
