//! What a name of the graph stands for.

use tfmill_ir::Type;
use tfmill_tf::expr::Expr;

use crate::fault::{Result, bail};

#[derive(Clone)]
pub enum Item<'g> {
    Tensor(Expr<'g>),
    Integers(Integers<'g>),
    /// Its length is known, so it needs no op.
    Sequence(Vec<Expr<'g>>),
    /// An operand that is left out, or an optional without a value.
    Absent,
}

/// A tensor of integers that was computed in floats. Most readers want the floats back.
#[derive(Clone, Copy)]
pub struct Integers<'g> {
    pub stored: Expr<'g>,
    /// The same numbers in float32.
    pub floats: Expr<'g>,
    /// The real numbers that were rounded to these, and the quantized type that says how.
    pub origin: Option<(Expr<'g>, Type)>,
}

impl<'g> Item<'g> {
    pub fn tensor(&self) -> Result<Expr<'g>> {
        match *self {
            Item::Tensor(tensor) | Item::Integers(Integers { stored: tensor, .. }) => Ok(tensor),
            Item::Sequence(_) => bail!("a sequence stands where only a tensor converts"),
            Item::Absent => bail!("a tensor that it needs is left out"),
        }
    }

    pub fn tensors(items: &[Item<'g>]) -> Result<Vec<Expr<'g>>> {
        items.iter().map(Item::tensor).collect()
    }

    /// Every value that it holds.
    pub fn parts(&mut self) -> Vec<&mut Expr<'g>> {
        match self {
            Item::Tensor(tensor) => vec![tensor],
            Item::Integers(Integers { stored, floats, origin }) => {
                [stored, floats].into_iter().chain(origin.as_mut().map(|it| &mut it.0)).collect()
            }
            Item::Sequence(tensors) => tensors.iter_mut().collect(),
            Item::Absent => Vec::new(),
        }
    }
}

/// What the formula of an op may return.
pub trait Outputs<'g> {
    fn items(self) -> Vec<Item<'g>>;
}

impl<'g> Outputs<'g> for Item<'g> {
    fn items(self) -> Vec<Item<'g>> {
        vec![self]
    }
}

impl<'g> Outputs<'g> for Expr<'g> {
    fn items(self) -> Vec<Item<'g>> {
        vec![Item::Tensor(self)]
    }
}

impl<'g, T: Outputs<'g>> Outputs<'g> for Vec<T> {
    fn items(self) -> Vec<Item<'g>> {
        self.into_iter().flat_map(T::items).collect()
    }
}

impl<'g, T: Outputs<'g>, const N: usize> Outputs<'g> for [T; N] {
    fn items(self) -> Vec<Item<'g>> {
        Vec::from(self).items()
    }
}
