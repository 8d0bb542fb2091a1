//! Minimum, maximum and the ReLUs, seen as clamps to a range.

use tfmill_ir::{Ir, Name, Op, OpState, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, either_order, rules};
use tfmill_tfl::*;

use crate::matching::*;

pub static RULES: &[Rule] = rules![
    Minimum | Maximum | Relu | Relu6 | Relu0To1
        | ReluN1To1 => merge_clamps,
];

pub type Range = (f64, f64);
const INFINITY: f64 = f64::INFINITY;

/// The op that does nothing but clamp to `range`.
fn builtin(range: Range) -> Option<Name> {
    specs().find(|(_, spec)| spec.clamps == Some(range)).map(|(def, _)| def.name)
}

/// The value that `op` clamps, and to what.
pub fn as_clamp(ir: &Ir, op: Op) -> Option<(Value, Range)> {
    if let Some(range) = Spec::of(ir, op)?.clamps {
        return Some((ir.operand(op, 0)?, range));
    }
    require!(Property::TakesExtremeOperand.holds(ir, op));
    let [a, b] = ir.inputs(op)?;
    either_order(a, b, |x, bound| {
        require!(ir.result_type(op)? == ir.ty(x) && ir.ty(x).is_float());
        require!(ir.rank(x).is_some() || ir.rank(bound) == Some(0));
        let bound = ir.const_splat(bound)?;
        Some((x, if ir.is(op, Maximum::NAME) { (bound, INFINITY) } else { (-INFINITY, bound) }))
    })
}

fn intersection(a: Range, b: Range) -> Option<Range> {
    Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low <= high)
}

/// What is known of the values that `op` gives.
fn range_of(ir: &Ir, op: Op) -> Option<Range> {
    match ir.name(op) {
        Abs::NAME => Some((0.0, INFINITY)),
        _ if Property::GivesSquares.holds(ir, op) => Some((0.0, INFINITY)),
        _ if Property::Activates.holds(ir, op) => activation(ir, op).bounds(),
        _ => Some(as_clamp(ir, op)?.1),
    }
}

/// min(max(x, 0), 6)  =>  relu6(x)
fn merge_clamps(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (x, range) = as_clamp(rw, op).filter(|_| rw.root_type().is_float())?;
    let known = rw.defining_op(x).and_then(|inner| range_of(rw, inner));
    if known.is_some_and(|known| intersection(known, range) == Some(known)) {
        return has_root_type(rw, x).then_some(x);
    }
    let merged = fusable(rw, x).and_then(|inner| as_clamp(rw, inner));
    let merged = merged.and_then(|(x, inner)| Some((builtin(intersection(inner, range)?)?, x)));
    let (name, x) =
        merged.or_else(|| Some((builtin(range).filter(|name| !rw.is(op, name))?, x)))?;
    Some(rw.emit_as(rw.root_type(), OpState::of(name, &[x])))
}

/// relu(layer(x))  =>  layer(x) with that activation
pub fn fuse_activation(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (x, range) = as_clamp(rw, op)?;
    let inner = fusable(rw, x).filter(|&inner| Property::Activates.holds(rw, inner))?;
    require!(rw.element(x) == rw.root_type().element() && !rw.ty(x).is_int());
    let range = intersection(activation(rw, inner).bounds()?, range)?;
    let choices = [Activation::Relu, Activation::Relu6, Activation::ReluN1To1];
    let fused = choices.into_iter().find(|choice| choice.bounds() == Some(range))?;
    Some(rw.emit_as(rw.root_type(), with_operands(rw, inner, &[]).attr(ACTIVATION, fused)))
}

/// relu(reshape(x))  =>  reshape(relu(x)), which brings it to the op that it may be fused into.
pub fn clamp_before_moving(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let mover = fusable(rw, rw.operand(op, 0)?)?;
    require!(family(rw, mover) == Family::Reshape || rw.is(mover, Transpose::NAME));
    let x = rw.operand(mover, 0).filter(|&x| rw.ty(x).is_float())?;
    let clamped = rw.emit_as(rw.ty(x), with_operands(rw, op, &[(0, x)]));
    Some(rw.emit_as(rw.root_type(), with_operands(rw, mover, &[(0, clamped)])))
}
