//! Orders of axes, and what they do to types.

use tfmill_ir::Type;
use tfmill_kernels::shape;

/// A permutation as a transpose takes it: axis `i` of the result is axis `order[i]` of the source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Order(pub Vec<usize>);

impl Order {
    pub fn identity(rank: usize) -> Order {
        Order((0..rank).collect())
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_sorted()
    }

    pub fn inverse(&self) -> Order {
        Order(shape::invert_permutation(&self.0))
    }

    /// Transposing by this order, and the result by `next`.
    pub fn then(&self, next: &Order) -> Order {
        Order(next.pick(&self.0))
    }

    /// Where an axis of the source ends up.
    pub fn place_of(&self, axis: usize) -> Option<usize> {
        self.0.iter().position(|&source| source == axis)
    }

    /// Rearranges a list that has an entry for each axis.
    pub fn pick<T: Copy>(&self, entries: &[T]) -> Vec<T> {
        self.0.iter().map(|&axis| entries[axis]).collect()
    }

    /// The axes of a source with these sizes that are not of size 1. Two orders that agree in them
    /// put the elements in one sequence, so a reshape gets from one to the other.
    pub fn long_axes(&self, sizes: &[i64]) -> Vec<usize> {
        self.0.iter().copied().filter(|&axis| sizes[axis] != 1).collect()
    }

    /// The one among the orders that give the same tensor whose axes of size 1 are sorted.
    pub fn canonical(&self, sizes: &[i64]) -> Order {
        let mut units = (0..sizes.len()).filter(|&axis| sizes[axis] == 1);
        let settle = |&axis: &usize| if sizes[axis] == 1 { units.next() } else { Some(axis) };
        Order(self.0.iter().filter_map(settle).collect())
    }

    /// The type of the transposed tensor. Scales for each channel go with their axis.
    pub fn apply(&self, ty: Type) -> Type {
        let scaled = ty.quant().and_then(|quant| {
            let axis = self.place_of(quant.axis()?)?;
            Some(quant.with_grids(Some(axis), &quant.grids()).ty())
        });
        let sizes = ty.shape().map(|sizes| self.pick(sizes));
        Type::shaped(sizes.as_deref(), scaled.unwrap_or(ty.element()))
    }
}
