//! Cheaper ways to repeat and to join tensors.

use tfmill_ir::{Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use super::MOST_AXES;
use crate::matching::*;

pub static RULES: &[Rule] = rules![Tile => double_by_joining, Concatenation => join_at_once];

/// Some releases of XNNPACK leave a concatenation of more to LiteRT's own kernel.
const MOST_PARTS: usize = 4;

/// tile(reshape(x), 2 along one axis)  =>  reshape(concat([x, x])), which is how Keras upsamples.
/// XNNPACK has no tile. For more copies than two, LiteRT's own is as fast.
fn double_by_joining(rw: &mut Rewriter, tile: Tile) -> Option<Value> {
    let x = reshaped(rw, tile.input).filter(|_| rw.has_one_use(tile.input))?;
    let multiples = rw.const_ints(tile.multiples)?;
    let doubled = multiples.iter().position(|&it| it == 2)?;
    require!(multiples.iter().filter(|&&it| it != 1).count() == 1 && rw.element(x) == Type::F32);
    let length = |sizes: &[i64]| shape::is_static(sizes).then(|| shape::product(sizes));
    let run = length(rw.shape(tile.input)?.get(doubled..)?).filter(|&run| run > 0)?;
    let mut sizes = rw.shape(x).filter(|sizes| sizes.len() <= MOST_AXES)?.to_vec();
    let axis = (0..sizes.len()).rfind(|&axis| length(&sizes[axis..]) == Some(run))?;
    sizes[axis] = sizes[axis].checked_mul(2)?;
    let fused_activation_function = Activation::None;
    let twice = Concatenation { values: vec![x, x], axis: axis as i32, fused_activation_function };
    let twice = rw.emit_as(Type::tensor(&sizes, Type::F32), twice);
    build::reshape(rw, twice, rw.root_type().shape()?)
}

/// concat([a, concat([b, c])])  =>  concat([a, b, c]), which copies `b` and `c` once.
fn join_at_once(rw: &mut Rewriter, outer: Concatenation) -> Option<Value> {
    let rank = rw.root_type().rank().filter(|_| rw.root_type().element() == Type::F32)?;
    let axis = |concat: &Concatenation| shape::axis(concat.axis.into(), rank).ok();
    let (at, inner) = outer.values.iter().enumerate().find_map(|(at, &part)| {
        let inner: Concatenation = rw.single_use_def(part)?;
        require!(axis(&inner) == axis(&outer) && is_linear(rw, rw.defining_op(part)?));
        (outer.values.len() + inner.values.len() - 1 <= MOST_PARTS).then_some((at, inner))
    })?;
    let values = [&outer.values[..at], &inner.values, &outer.values[at + 1..]].concat();
    Some(rw.emit(Concatenation { values, ..outer }))
}
