//! Broadcasting spelled out, for kernels that do it only up to some rank or not at all.

use super::direct;
use tfmill_ir::{Op, OpState, Tensor, Type, Value, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rewriter;
use tfmill_tfl::{self as tfl, BroadcastArgs, BroadcastTo, Family, Shape, Spec};

/// Gives all operands the shape of the result first.
pub(super) fn explicitly(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let builtin = direct::name_of_builtin(rw.name(op))?;
    let def = rw.lookup_def(builtin);
    let operands = rw.operands(op).to_vec();
    let is_elementwise = def.interface::<Spec>()?.family == Family::Elementwise;
    require!(operands.len() > 1 && (is_elementwise || builtin == tfl::Atan2::NAME));
    let shapes: Vec<&[i64]> =
        operands.iter().map(|&operand| rw.shape(operand)).collect::<Option<_>>()?;
    let common = shapes
        .iter()
        .try_fold(Vec::new(), |common, sizes| shape::broadcast(&common, sizes).ok())?;
    let is_static = shapes.iter().all(|sizes| shape::is_static(sizes));
    let target =
        if is_static { sizes(rw, &common) } else { common_shape(rw, &operands, common.len())? };
    let expand = |input: Value| match rw.ty(input).is_static() && rw.shape(input) == Some(&common) {
        true => input,
        false => rw.emit_as(rw.ty(input).with_shape(&common), BroadcastTo { input, shape: target }),
    };
    let expanded: Vec<Value> = operands.into_iter().map(expand).collect();
    if is_static && builtin == tfl::SelectV2::NAME {
        return super::like_root(rw, OpState::of(tfl::Select::NAME, &expanded));
    }
    direct::lower_with(rw, op, expanded)
}

fn sizes(rw: &mut Rewriter, sizes: &[i64]) -> Value {
    rw.constant_in("tfl", Tensor::vector(sizes.to_vec()))
}

fn common_shape(rw: &mut Rewriter, operands: &[Value], rank: usize) -> Option<Value> {
    let measure = |&input: &Value| match rw.shape(input)? {
        known if shape::is_static(known) => Some(sizes(rw, known)),
        open => Some(rw.emit_as(Type::tensor(&[open.len() as i64], Type::I64), Shape { input })),
    };
    let mut shapes: Vec<Value> = operands.iter().map(measure).collect::<Option<_>>()?;
    // A condition comes last: it often compares the other two, which were then broadcast for it.
    shapes.rotate_left(operands.len() - 2);
    let common = shapes.into_iter().reduce(|s0, s1| rw.emit(BroadcastArgs { s0, s1 }))?;
    rw.set_type(common, Type::tensor(&[rank as i64], Type::I64));
    Some(common)
}
