//! The layers, by family.

pub mod activations;
mod attention;
mod audio;
mod categories;
mod cells;
pub mod convolution;
mod core;
pub mod images;
mod merging;
mod normalization;
pub mod pooling;
mod recurrent;
mod reshaping;
mod training;
mod wrappers;

pub use activations::{foreign_activation, names as activation_names};

use crate::row::Family;

pub static FAMILIES: &[Family] = &[
    ("Core", core::ROWS),
    ("Convolution", convolution::ROWS),
    ("Pooling", pooling::ROWS),
    ("Normalization", normalization::ROWS),
    ("Activation", activations::ROWS),
    ("Merging", merging::ROWS),
    ("Reshaping", reshaping::ROWS),
    ("Recurrent", recurrent::ROWS),
    ("Attention", attention::ROWS),
    ("Models and wrappers", wrappers::ROWS),
    ("Images", images::ROWS),
    ("Categories", categories::ROWS),
    ("Audio", audio::ROWS),
    ("Idle at inference", training::ROWS),
];
