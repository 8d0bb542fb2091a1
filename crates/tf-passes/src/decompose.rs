//! `tf-decompose`: the less common `tf` ops in terms of those that every back end has.
//!
//! The results are made of arithmetic, comparisons, reductions, slices, gathers, 2-D pools, matrix
//! products, `ScatterNd` and unsorted segment reductions.

mod blocks;
mod fourier;
mod functions;
mod gradients;
mod histogram;
mod linear_systems;
mod matrices;
mod pixels;
mod ragged;
mod resize;
mod segments;
mod sequences;
mod sparse;
mod windows;

pub use segments::{scatter_product, sorted_segments};

use tfmill_rewrite::{Pass, Rule};

pub static DECOMPOSE: Pass =
    Pass::rules("tf-decompose", "Writes uncommon tf ops in terms of common ones", RULES);

pub static RULES: &[&[Rule]] = &[
    blocks::RULES,
    fourier::RULES,
    functions::RULES,
    gradients::RULES,
    histogram::RULES,
    linear_systems::RULES,
    matrices::RULES,
    pixels::RULES,
    ragged::RULES,
    resize::RULES,
    segments::RULES,
    sequences::RULES,
    sparse::RULES,
    windows::RULES,
];

/// No rule makes a table of more entries.
const MOST_ENTRIES: i64 = 1 << 24;
