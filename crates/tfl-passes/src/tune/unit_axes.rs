//! Where tensors have their axes of size 1.
//!
//! They change no element, but a model of one dimension adds and drops them around each
//! convolution. And XNNPACK pads and joins a row at a time, where a row is the last axis: if that has
//! one element, these ops take ten to a hundred times as long.

use tfmill_ir::{Ir, Op, Tensor, Type, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use super::MOST_AXES;
use super::cut::Cut;
use crate::matching::*;

pub static RULES: &[Rule] = rules![Reshape => reshape_first, Add | Sub | Mul => reshape_last];
pub static STACKING: &[Rule] = rules![Concatenation => stack_rows];

/// How many ops a reshape moves past at once.
const MOST_STEPS_BACK: usize = 4;
/// Stacking shorter rows, or fewer elements, does not repay a transpose.
const SHORTEST_ROW: i64 = 16;
const FEWEST_STACKED: u64 = 1 << 14;

/// The axes that are not of size 1.
fn long_axes(sizes: &[i64]) -> impl Iterator<Item = usize> {
    (0..sizes.len()).filter(|&axis| sizes[axis] != 1)
}

/// A reshape that only adds and drops axes of size 1: for each axis of its result, that of its input.
struct Arrangement(Vec<Option<usize>>);

impl Arrangement {
    fn between(from: &[i64], to: &[i64]) -> Option<Arrangement> {
        require!(long_axes(from).map(|at| from[at]).eq(long_axes(to).map(|at| to[at])));
        // Two open sizes that look alike may differ.
        require!(build::is_spellable(to) && from.len().max(to.len()) <= MOST_AXES);
        let mut sources = long_axes(from);
        Some(Arrangement(
            to.iter().map(|&it| if it == 1 { None } else { sources.next() }).collect(),
        ))
    }

    /// Rearranges a list with an entry for each axis.
    fn of<T: Copy>(&self, entries: &[T], unit: T) -> Vec<T> {
        self.0.iter().map(|source| source.map_or(unit, |axis| entries[axis])).collect()
    }

    fn shape(&self, ir: &Ir, value: Value) -> Option<Vec<i64>> {
        Some(self.of(ir.shape(value)?, 1))
    }

    /// `value` in this arrangement. It takes the place of any reshapes that have led to it.
    fn reshape(&self, rw: &mut Rewriter, value: Value) -> Option<Value> {
        let (sizes, origin) = (self.shape(rw, value)?, inspect::unshaped(rw, value));
        require!(build::is_spellable(&sizes));
        if rw.shape(origin) == Some(&sizes) {
            Some(origin)
        } else {
            build::reshape(rw, origin, &sizes)
        }
    }
}

/// Ops on one tensor each, last first, that could work with other axes of size 1.
struct Chain {
    source: Value,
    ops: Vec<Op>,
}

impl Chain {
    fn to(ir: &Ir, end: Value) -> Chain {
        let step = |value: Value| {
            let op = fusable(ir, value)?;
            let (&input, others) = ir.operands(op).split_first()?;
            let (before, last) = (ir.shape(input)?, ir.shape(end)?);
            require!(ir.element(input) == Type::F32 && before.len() == last.len());
            require!(long_axes(before).all(|axis| last[axis] != 1));
            let is_movable = match (Axes::of(ir, op), ir.view(op)) {
                (Axes::Alike, _) => others.iter().all(|&it| ir.rank(it) == Some(0)),
                (_, Some(Pad { padding, .. })) => ir.const_ints(padding).is_some(),
                _ => Cut::of(ir, op).is_some_and(|cut| {
                    let mut kept = before.to_vec();
                    kept[cut.axis] = cut.len;
                    ir.shape(value) == Some(&kept)
                }),
            };
            is_movable.then_some((op, input))
        };
        let mut chain = Chain { source: end, ops: Vec::new() };
        while let Some((op, input)) =
            step(chain.source).filter(|_| chain.ops.len() < MOST_STEPS_BACK)
        {
            chain.ops.push(op);
            chain.source = input;
        }
        chain
    }

    /// Builds the ops anew on `source`, which is in that arrangement.
    fn redo(&self, rw: &mut Rewriter, source: Value, arrangement: &Arrangement) -> Option<Value> {
        let root_loc = rw.loc.clone();
        let end = self.ops.iter().rev().try_fold(source, |input, &op| {
            rw.loc = rw.ir.loc(op).clone();
            if let Some(cut) = Cut::of(rw, op) {
                let axis = arrangement.0.iter().position(|&source| source == Some(cut.axis))?;
                return cut.apply(rw, input, axis);
            }
            let mut changes = vec![(0, input)];
            if let Some(Pad { padding, .. }) = rw.view(op) {
                let amounts = rw.const_tensor(padding)?.to_vec::<i32>();
                let rows = arrangement.of(amounts.as_chunks::<2>().0, [0, 0]);
                changes.push((1, rw.constant(Tensor::from_vec(&[rows.len(), 2], rows.concat()))));
            }
            let result = rw.result(op)?;
            let ty = rw.ty(result).with_shape(&arrangement.shape(rw, result)?);
            Some(rw.emit_as(ty, with_operands(rw, op, &changes)))
        });
        rw.loc = root_loc;
        end
    }
}

/// Whether all that reads `image` is a convolution that XNNPACK would give its padding to.
fn is_only_convolved(ir: &Ir, image: Value) -> bool {
    let takes_padding = |op: Op| {
        [Conv2d::NAME, DepthwiseConv2d::NAME].contains(&ir.name(op))
            && ir.get(op, PADDING) == Some(Padding::Valid)
    };
    ir.has_one_use(image) && ir.users(image).all(takes_padding)
}

/// reshape(pad(reshape(x)))  =>  pad(x), and likewise past slices and functions of one tensor.
fn reshape_first(rw: &mut Rewriter, reshape: Reshape) -> Option<Value> {
    let sizes = rw.root_type().shape().filter(|_| rw.root_type().element() == Type::F32)?;
    let arrangement = Arrangement::between(rw.shape(reshape.input)?, sizes)?;
    let chain = Chain::to(rw, reshape.input);
    let is_pad = |&op: &Op| rw.is(op, Pad::NAME);
    let is_fused = is_pad(chain.ops.first()?) && is_only_convolved(rw, rw.result(rw.root())?);
    let other_pads = chain.ops.iter().skip(usize::from(is_fused)).any(is_pad);
    require!(sizes.last() != Some(&1) || !other_pads);
    let saves_one = reshaped(rw, chain.source).is_some_and(|origin| {
        rw.has_one_use(chain.source)
            || rw.shape(origin) == arrangement.shape(rw, chain.source).as_deref()
    });
    require!(saves_one || is_fused);
    let source = arrangement.reshape(rw, chain.source)?;
    chain.redo(rw, source, &arrangement)
}

/// reshape(a) + reshape(b)  =>  reshape(a + b). With only axes of size 1 added or dropped, an open
/// size broadcasts as it did.
fn reshape_last(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [lhs, rhs] = rw.inputs(op).filter(|_| rw.root_type().element() == Type::F32)?;
    let (a, b, sizes) = (reshaped(rw, lhs)?, reshaped(rw, rhs)?, rw.root_type().shape()?);
    require!([lhs, rhs].iter().all(|&it| rw.has_one_use(it) && has_root_type(rw, it)));
    Arrangement::between(rw.shape(a)?, sizes).filter(|_| rw.ty(a) == rw.ty(b))?;
    let computed = rw.emit_as(rw.ty(a), with_operands(rw, op, &[(0, a), (1, b)]));
    build::reshape(rw, computed, sizes)
}

/// concat([.., n, 1] each, -1)  =>  transpose(concat([.., 1, n] each, -2))
fn stack_rows(rw: &mut Rewriter, concat: Concatenation) -> Option<Value> {
    let (leading, &[row, count]) = rw.root_type().shape()?.split_last_chunk()?;
    let (rank, ty) = (leading.len() + 2, rw.ty(*concat.values.first()?));
    require!(shape::axis(concat.axis.into(), rank).ok()? == rank - 1 && ty.dim(-1) == Some(1));
    require!(ty.element() == Type::F32 && concat.values.iter().all(|&it| rw.ty(it) == ty));
    require!(row >= SHORTEST_ROW && cost::volume(rw.root_type().shape()?) >= FEWEST_STACKED);
    let arrangement = Arrangement::between(ty.shape()?, &[leading, &[1, row]].concat())?;
    let chains: Vec<_> = concat.values.iter().map(|&part| Chain::to(rw, part)).collect();
    // One source may get a reshape of its own. The others must have one to give up.
    let has_reshape = |value| reshaped(rw, value).is_some() && rw.has_one_use(value);
    let mut bare = chains.iter().map(|chain| chain.source).filter(|&it| !has_reshape(it));
    let shared = bare.next();
    require!(bare.all(|it| Some(it) == shared));
    let rearranged = shared.and_then(|source| arrangement.reshape(rw, source));
    let redone = chains.iter().map(|chain| {
        let is_shared = Some(chain.source) == shared;
        let source = if is_shared { rearranged } else { arrangement.reshape(rw, chain.source) };
        chain.redo(rw, source?, &arrangement)
    });
    let rows =
        Concatenation { values: redone.collect::<Option<_>>()?, axis: rank as i32 - 2, ..concat };
    let stacked = rw.emit_as(ty.with_shape(&[leading, &[count, row]].concat()), rows);
    build::transpose(rw, stacked, &matrix_transposition(rank)?)
}
