//! Quantized element types.

mod grid;

pub use grid::{Grid, NARROWEST_RANGE};

use crate::{Real, Type};

/// Marks a rounding that a pass chose, as opposed to one that the model was trained with. It goes
/// again if no integer kernel comes to need it.
pub const VOLATILE: &str = "volatile";

/// `!quant.uniform` or `!quant.any`: integers that stand for real numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QuantType {
    pub signed: bool,
    pub bits: u32,
    /// The smallest and largest stored value.
    pub range: (i64, i64),
    /// The float type that is approximated. `!quant.any` may leave it out.
    pub expressed: Option<Type>,
    pub params: QuantParams,
}

/// How stored values map to reals: `real = scale * (stored - zero_point)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QuantParams {
    Any,
    PerTensor { scale: Real, zero_point: i64 },
    PerAxis { axis: usize, scales: Vec<Real>, zero_points: Vec<i64> },
}

impl QuantType {
    /// Every value that `bits` bits can store.
    pub fn full_range(signed: bool, bits: u32) -> (i64, i64) {
        let unused = 64 - bits.clamp(1, 64);
        if signed {
            (i64::MIN >> unused, i64::MAX >> unused)
        } else {
            (0, (u64::MAX >> unused.max(1)) as i64)
        }
    }
}
