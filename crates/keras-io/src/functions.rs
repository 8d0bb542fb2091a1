//! The functions that Keras records between layers: the classes of `keras.ops` in Keras 3, and
//! TensorFlow's own in Keras 2. Where both have one, they share a row.

mod elementwise;
mod neural;
mod nodes;
mod reductions;
mod shaping;
pub mod slicing;

pub use nodes::node;

use crate::row::Family;

pub static FAMILIES: &[Family] = &[
    ("Elementwise", elementwise::ROWS),
    ("Reductions", reductions::ROWS),
    ("Shapes", shaping::ROWS),
    ("Parts", slicing::ROWS),
    ("Neural", neural::ROWS),
];
