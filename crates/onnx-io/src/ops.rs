//! The ops, in a table for each family. A row names an op and gives its formula.

mod activations;
mod arithmetic;
mod attention;
mod control;
mod convolution;
mod detection;
mod generators;
mod indexing;
mod losses;
mod normalization;
mod padding;
mod pooling;
mod products;
mod quantized;
mod recurrent;
mod reductions;
mod resize;
mod sampling;
mod sequences;
mod shaping;
mod signal;
mod sorting;
mod window;

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::fault::Result;
use crate::item::{Item, Outputs};
use crate::node::Node;

pub(crate) use quantized::unpacked;
pub(crate) use shaping::measured;

pub static FAMILIES: &[(&str, &[Op])] = &[
    ("Arithmetic and logic", arithmetic::OPS),
    ("Activations", activations::OPS),
    ("Reductions", reductions::OPS),
    ("Products", products::OPS),
    ("Convolutions", convolution::OPS),
    ("Pools", pooling::OPS),
    ("Normalization", normalization::OPS),
    ("Attention", attention::OPS),
    ("Recurrent layers", recurrent::OPS),
    ("Shapes", shaping::OPS),
    ("Padding", padding::OPS),
    ("Indexing", indexing::OPS),
    ("Sorting", sorting::OPS),
    ("Resizing", resize::OPS),
    ("Sampling", sampling::OPS),
    ("Detection", detection::OPS),
    ("Signals", signal::OPS),
    ("Constants and random numbers", generators::OPS),
    ("Quantized", quantized::OPS),
    ("Control flow", control::OPS),
    ("Sequences and optionals", sequences::OPS),
    ("Losses", losses::OPS),
];

pub struct Op {
    /// After its domain, unless that is ONNX's own.
    pub name: &'static str,
    pub(crate) lower: for<'g> fn(&Node<'g>) -> Result<Vec<Item<'g>>>,
    pub(crate) data: Data,
}

/// The operands whose numbers an op does not enlarge, so that a narrower type would serve it.
pub(crate) enum Data {
    None,
    /// Its results hold only their elements, in places that do not depend on those.
    Moves(Range<usize>),
    /// It compares their elements, and picks among them.
    Compares(Range<usize>),
}

/// Every operand, for [`Data`].
const ALL: Range<usize> = 0..usize::MAX;

impl Data {
    /// Those that the node has.
    pub fn positions(&self, node: &Node) -> Vec<usize> {
        let (Data::Moves(range) | Data::Compares(range)) = self else { return Vec::new() };
        let given = (0..node.inputs.len()).filter(|&at| !matches!(node.item(at), Item::Absent));
        given.filter(|at| range.contains(at)).collect()
    }
}

pub(crate) fn find(name: &str) -> Result<&'static Op> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Op>> =
        LazyLock::new(|| FAMILIES.iter().flat_map(|it| it.1).map(|op| (op.name, op)).collect());
    Ok(BY_NAME.get(name).ok_or("tfmill does not have this op")?)
}

fn apply<'g, T: Outputs<'g>>(
    node: &Node<'g>,
    formula: impl FnOnce(&Node<'g>) -> Result<T>,
) -> Result<Vec<Item<'g>>> {
    formula(node).map(T::items)
}

/// Rows of the form `"Name" => formula`, or `"Name" Moves(0..1) => formula` with its [`Data`].
macro_rules! rows {
    (@data) => { $crate::ops::Data::None };
    (@data $kind:ident $range:expr) => { $crate::ops::Data::$kind($range) };
    ($($name:literal $($kind:ident($range:expr))? => $formula:expr),* $(,)?) => {
        &[$($crate::ops::Op {
            name: $name,
            lower: |node| $crate::ops::apply(node, $formula),
            data: rows!(@data $($kind $range)?),
        }),*]
    };
}
use rows;

/// What every family needs.
mod prelude {
    pub(super) use super::{Op, rows};
    pub(super) use crate::fault::{Result, bail, ensure};
    pub(super) use crate::item::Item;
    pub(super) use crate::narrowing::Indices;
    pub(super) use crate::node::Node;
    pub(super) use crate::words::{GraphWords, SizeWords, Words};
    pub(super) use tfmill_ir::{Name, Tensor, Type};
    pub(super) use tfmill_tf::expr::Size::{Computed, Known};
    pub(super) use tfmill_tf::expr::{Expr, Graph, Size};
}
