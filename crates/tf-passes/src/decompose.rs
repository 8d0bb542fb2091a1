//! `tf-decompose`: the less common `tf` ops in terms of those that every back end has.
//!
//! The results are made of arithmetic, comparisons, reductions, slices, gathers, 2-D pools, matrix
//! products, `ScatterNd` and unsorted segment reductions.

mod fourier;
mod functions;
mod gradients;
mod matrices;
mod pixels;
mod resize;
mod segments;
mod sequences;
mod windows;

use tfmill_rewrite::{Pass, Rule};

pub static DECOMPOSE: Pass =
    Pass::rules("tf-decompose", "Writes uncommon tf ops in terms of common ones", RULES);

pub static RULES: &[&[Rule]] = &[
    fourier::RULES,
    functions::RULES,
    gradients::RULES,
    matrices::RULES,
    pixels::RULES,
    resize::RULES,
    segments::RULES,
    sequences::RULES,
    windows::RULES,
];

/// No rule makes a table of more entries.
const MOST_ENTRIES: i64 = 1 << 24;
