//! What a transpose comes to by itself. Where it stands is for `tfl-layout` to choose.

use tfmill_ir::{Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{Squeeze, Transpose, build};

use crate::matching::*;

pub static RULES: &[Rule] =
    rules![Transpose => merge_transposes, Transpose => transpose_of_unit_axes];

/// What TensorFlow's pass does of the work of `tfl-layout`.
pub static MOVING: &[Rule] = rules![Squeeze => squeeze_first];

fn merge_transposes(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (inner, second) = transposed(rw, rw.result(rw.root())?)?;
    let (x, first) = transposed(rw, inner).filter(|(_, first)| first.len() == second.len())?;
    let order: Vec<usize> = second.iter().map(|&axis| first[axis]).collect();
    if order.is_sorted() { Some(x) } else { build::transpose(rw, x, &order) }
}

/// A transpose that moves only axes of size 1 leaves the elements in their order.
fn transpose_of_unit_axes(rw: &mut Rewriter, _: Transpose) -> Option<Value> {
    let (x, order) = transposed(rw, rw.result(rw.root())?)?;
    let sizes = rw.shape(x)?;
    require!(order.iter().filter(|&&axis| sizes[axis] != 1).is_sorted());
    build::reshape(rw, x, &order.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>())
}

/// squeeze(transpose(x))  =>  transpose(squeeze(x)), which has fewer axes to move.
fn squeeze_first(rw: &mut Rewriter, squeeze: Squeeze) -> Option<Value> {
    let (x, order) = transposed(rw, squeeze.input).filter(|_| rw.has_one_use(squeeze.input))?;
    let sizes = rw.shape(x).filter(|sizes| shape::is_static(sizes))?;
    let named = shape::axes(&squeeze.squeeze_dims, sizes.len()).ok()?;
    let is_dropped =
        |at: &usize| if named.is_empty() { sizes[order[*at]] == 1 } else { named.contains(at) };
    let moved: Vec<usize> =
        (0..order.len()).filter(|at| !is_dropped(at)).map(|at| order[at]).collect();
    let mut kept = moved.clone();
    kept.sort_unstable();
    let squeezed =
        build::reshape(rw, x, &kept.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>())?;
    let order: Vec<_> = moved.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    build::transpose(rw, squeezed, &order)
}
