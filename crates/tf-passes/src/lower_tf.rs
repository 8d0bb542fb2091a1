//! Common `tf` ops in terms of more basic ones.
//!
//! A back end applies these rules to the ops that it lacks.

mod arithmetic;
pub(crate) mod arrays;
mod images;
mod nn;
mod quantized;

use tfmill_rewrite::Rule;

/// These go together with [`crate::decompose::RULES`].
pub static RULES: &[&[Rule]] =
    &[arithmetic::RULES, arrays::RULES, images::RULES, nn::RULES, quantized::RULES];

/// For back ends whose basic scatter is `TensorScatterAdd`. [`crate::decompose`] does the reverse.
pub const SCATTER_AS_SUM: &[Rule] = arrays::SCATTER_AS_SUM;
