//! Internal to tfmill: rounding weights by least squares, on plain slices.
//!
//! A layer that is off by `e` in one row of its weights is off by `e·x` in its result. Over inputs
//! with the covariance `H`, the mean square of that is `e H eᵀ`. Rounding each weight to its nearest
//! code is best only if the inputs have nothing in common, and real ones have much: neighbouring
//! pixels, or features that fire together. There, one weight can make up for another's error.
//!
//! [`Moments`] gathers `H`, and its [`Metric`] chooses the codes. This is the method known as GPTQ,
//! in the form of Babai's nearest plane, which needs one Cholesky factor and no inverse.
//!
//! Work is cut into pieces of fixed sizes, so no result depends on the number of threads.

mod metric;
mod moments;

pub use metric::{Metric, Rounded, Rows};
pub use moments::Moments;
