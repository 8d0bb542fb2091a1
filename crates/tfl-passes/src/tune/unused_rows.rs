//! Rows that are computed and then cut away.
//!
//! A classifier reads one token of a transformer's result, and a language model the last few. All
//! that follows the last attention treats each token by itself, so the cut can come before that.

use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, DYNAMIC, Ir, Op, Position, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

use super::MOST_AXES;
use super::cut::Cut;

pub static RULES: &[Rule] = rules![Slice | StridedSlice | Gather => cut_first];

/// How many ops a cut moves past at once, which keeps the search linear.
const MOST_OPS: usize = 64;
/// A layer's input, and the residual beside it.
const MOST_CUTS: usize = 2;
/// Smaller layers do not repay another op.
const LEAST_WEIGHTS: i64 = 1 << 14;

/// Ops that treat each row by itself, and whose results only lead to the cut.
#[derive(Clone)]
struct Region {
    ops: Vec<Op>,
    /// The values with rows that they take from outside.
    inputs: Vec<Value>,
}

/// The axis that is cut.
#[derive(Clone, Copy)]
struct Rows {
    /// Counted from the end, as broadcasting does.
    axis: i64,
    count: Option<i64>,
}

impl Rows {
    fn axis_of(self, ir: &Ir, value: Value) -> Option<usize> {
        shape::axis(self.axis, ir.rank(value)?).ok()
    }

    /// The operands of `op` that have rows, if each row of its result needs only that row of them.
    fn operands(self, ir: &Ir, op: Op) -> Option<Vec<Value>> {
        let (&first, axis) = (ir.operands(op).first()?, self.axis_of(ir, ir.result(op)?)?);
        let data = match Axes::of(ir, op) {
            Axes::Alike => ir.operands(op),
            Axes::Last if self.axis != -1 => &[first],
            _ if family(ir, op) == Family::Reduction && ir.flag(op, KEEP_DIMS) => {
                let reduced = ir.const_ints(ir.operand(op, 1)?)?;
                require!(!shape::axes(&reduced, ir.rank(first)?).ok()?.contains(&axis));
                &[first]
            }
            _ => return None,
        };
        let is_plain = |&it: &Value| ir.element(it) == Type::F32 && ir.rank(it).is_some();
        require!(ir.results(op).len() == 1 && data.iter().all(is_plain));
        // Cutting leaves an operand alone only if it has no such axis, or one that broadcasts.
        let size = |value| ir.ty(value).dim(self.axis);
        let has_rows = |&it: &Value| self.axis_of(ir, it).is_some() && size(it) != Some(1);
        let cut: Vec<Value> = data.iter().copied().filter(has_rows).collect();
        let is_weights = |it: &Value| ir.operands(op)[data.len()..].contains(it);
        cut.iter().all(|it| size(*it) == self.count && !is_weights(it)).then_some(cut)
    }

    /// The largest region that ends in `value`, starts with a layer, and has few inputs.
    fn region(self, ir: &Ir, value: Value) -> Option<Region> {
        let mut region = Region { ops: Vec::new(), inputs: vec![value] };
        let mut uses_inside = FxHashMap::from_iter([(value, 1)]);
        let (mut weights, mut best) = (0, None);
        while region.ops.len() < MOST_OPS {
            let next = region.inputs.iter().enumerate().find_map(|(at, input)| {
                require!(uses_inside[input] == ir.uses(*input).len());
                let op = ir.defining_op(*input)?;
                Some((at, op, self.operands(ir, op)?))
            });
            let Some((at, op, operands)) = next else { break };
            region.inputs.remove(at);
            region.ops.push(op);
            for operand in operands {
                region.inputs.extend((!uses_inside.contains_key(&operand)).then_some(operand));
                *uses_inside.entry(operand).or_default() += 1;
            }
            if let Some(FullyConnected { filter, .. }) = ir.view(op) {
                weights = ir.ty(filter).num_elements().unwrap_or(0).saturating_add(weights);
                if weights >= LEAST_WEIGHTS && region.inputs.len() <= MOST_CUTS {
                    best = Some(region.clone());
                }
            }
        }
        best
    }
}

/// dense(norm(x))[:, 0]  =>  dense(norm(x[:, :1])), reshaped
fn cut_first(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (whole, cut) = (rw.operand(op, 0)?, Cut::of(rw, op)?);
    let (mut sizes, result) = (rw.shape(whole)?.to_vec(), rw.root_type().shape()?);
    let count = std::mem::replace(&mut sizes[cut.axis], cut.len);
    require!(rw.element(whole) == Type::F32 && sizes.len() <= MOST_AXES);
    require!(count == DYNAMIC || cut.len <= count / 2);
    require!(sizes == result || build::is_spellable(result));
    let axis = cut.axis as i64 - sizes.len() as i64;
    let rows = Rows { axis, count: rw.ty(whole).dim(axis) };
    let Region { ops, inputs } = rows.region(rw, whole)?;

    // All that can fail comes before the first edit.
    let cut_input = |&input: &Value| {
        let axis = rows.axis_of(rw, input)?;
        let position = match rw.defining_op(input) {
            Some(producer) => Position::After(producer),
            None => Position::Start(rw.defining_block(input)?),
        };
        let mut builder = Builder::new(rw, position);
        cut.apply(&mut builder, input, axis)
    };
    let parts = inputs.iter().map(cut_input).collect::<Option<Vec<_>>>()?;
    let shaped = if sizes == result { whole } else { build::reshape(rw, whole, result)? };
    for (input, part) in inputs.into_iter().zip(parts) {
        rw.replace_uses_if(input, part, |_, used| ops.contains(&used.op));
    }
    for value in ops.iter().filter_map(|&op| rw.result(op)).collect::<Vec<_>>() {
        let mut sizes = rw.shape(value)?.to_vec();
        sizes[rows.axis_of(rw, value)?] = cut.len;
        let ty = rw.ty(value).with_shape(&sizes);
        rw.set_type(value, ty);
    }
    Some(shaped)
}
