//! Sizes as products of a number and of symbols.

use tfmill_ir::require;

/// Stands for one size that only the run knows. It is never negative.
pub type Symbol = u32;

/// Sizes of more symbols are not followed, so that repeated squaring cannot fill the memory.
const MAX_SYMBOLS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size {
    factor: i64,
    /// Sorted. A symbol may be repeated.
    symbols: Vec<Symbol>,
}

impl From<i64> for Size {
    fn from(factor: i64) -> Size {
        Size { factor, symbols: Vec::new() }
    }
}

impl Size {
    pub fn symbol(symbol: Symbol) -> Size {
        Size { factor: 1, symbols: vec![symbol] }
    }

    pub fn number(&self) -> Option<i64> {
        self.symbols.is_empty().then_some(self.factor)
    }

    /// Whether it could be the size of an axis, unlike the -1 that a reshape may be given.
    pub fn is_natural(&self) -> bool {
        self.factor >= 0
    }

    pub fn times(&self, other: &Size) -> Option<Size> {
        let factor =
            self.factor.checked_mul(other.factor).filter(|&it| i32::try_from(it).is_ok())?;
        let mut symbols = [&self.symbols[..], &other.symbols].concat();
        symbols.sort_unstable();
        (symbols.len() <= MAX_SYMBOLS).then_some(Size { factor, symbols })
    }

    pub fn product<'a>(sizes: impl IntoIterator<Item = &'a Size>) -> Option<Size> {
        sizes.into_iter().try_fold(Size::from(1), |product, size| product.times(size))
    }

    /// The quotient, if there is sure to be no remainder.
    pub fn over(&self, divisor: &Size) -> Option<Size> {
        require!(divisor.factor > 0 && self.factor % divisor.factor == 0);
        let mut symbols = self.symbols.clone();
        for symbol in &divisor.symbols {
            symbols.remove(symbols.binary_search(symbol).ok()?);
        }
        Some(Size { factor: self.factor / divisor.factor, symbols })
    }
}
