//! How an op's integer kernel treats the scales around it.

use tfmill_ir::{Grid, Ir, Op, QuantType};

use crate::{Layer, Spec};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Multiplies an input by symmetric weights and adds a bias, whose scale follows from theirs.
    Layer(Layer),
    /// Picks or moves elements, so its operands and results share one grid.
    Picks,
    /// Averages elements, and needs one grid all the same.
    Blends,
    /// Its result has this grid when it is a signed byte.
    Fixed(Grid),
    /// Takes and gives any grids.
    Rescales,
    /// The same, but its constants are symmetric.
    Multiplies,
}

impl Role {
    /// `None` for an op that has no kernel for quantized activations.
    pub fn of(ir: &Ir, op: Op) -> Option<Role> {
        Spec::of(ir, op)?.quant
    }

    pub fn keeps_grid(self) -> bool {
        matches!(self, Role::Picks | Role::Blends)
    }

    pub fn layer(self) -> Option<Layer> {
        if let Role::Layer(layer) = self { Some(layer) } else { None }
    }
}

/// The type that a [`Role::Fixed`] op gives for an input stored as `like` is.
pub fn fixed_type((scale, zero_point): Grid, like: &QuantType) -> QuantType {
    let grid = match (like.bits, like.signed) {
        (16, _) => (1.0 / 32768.0, 0),
        (_, true) => (scale, zero_point),
        (_, false) => (scale, zero_point + 128),
    };
    QuantType::storage(like.signed, like.bits, false).with_grids(None, &[grid])
}
