//! Embedding tables with a scale for each row.
//!
//! A lookup takes the codes of a row and its scale, and multiplies the two. That needs only ops
//! that every runtime has, and the codes are the very bytes that a dense layer with a scale for each
//! output has. So a file holds a table once, also if that is the model's last layer too.

use super::{hazards, is_large};
use crate::constants::stored;
use crate::per_tensor::is_per_tensor;
use crate::round_trip::source;
use tfmill_ir::{Attr, Builder, Ir, Op, Tensor, Value, View, require};
use tfmill_tfl::{self as tfl, Activation, Dequantize, Gather, Mul, build};

/// On a lookup whose table is to have a scale for each row, whatever else uses it by then, and on
/// the float ops that it becomes.
const BY_ROWS: &str = "_tfl_scales_rows";

/// On a dense layer that is to have its weights widened, and its input left as it is.
const EXACT_INPUT: &str = "_tfl_exact_input";

/// The scale of a row this long adds under 2% to it. It is then worth a small gain in precision.
const LONG_ROW: usize = 256;
const SMALL_GAIN: f32 = 1.25;
/// Two bits, which are worth a scale in a row of any length.
const LARGE_GAIN: f32 = 4.0;

/// The table from which `op` takes whole rows.
fn table_of(ir: &Ir, op: Op) -> Option<(Value, Tensor)> {
    let Gather { params, axis: 0, batch_dims: 0, .. } = ir.view(op)? else { return None };
    // Older kernels broadcast over four axes at most.
    require!(ir.result_type(op)?.rank()? <= 4);
    Some((params, ir.const_tensor(params).filter(|it| is_large(it) && it.rank() == 2)?))
}

fn looks_up(ir: &Ir, op: Op) -> bool {
    ir.is(op, Gather::NAME) || ir.is(op, tfl::EmbeddingLookup::NAME)
}

/// Whether a dense layer's weights are an embedding too, so that one copy must serve both.
pub fn is_tied(ir: &Ir, layer: Op) -> bool {
    let weights = ir.view(layer).map(|dense: tfl::FullyConnected| dense.filter);
    weights.is_some_and(|weights| ir.users(weights).any(|user| looks_up(ir, user)))
}

/// Marks the layers that are tied to a table. A language model's last norm gives a few channels that
/// are a hundred times the others, and a kernel for integer weights would round those others away.
pub fn spare_inputs(ir: &mut Ir, function: Op) {
    for op in ir.descendants(function) {
        let weights = ir.view(op).map(|dense: tfl::FullyConnected| dense.filter);
        if is_tied(ir, op) && weights.is_some_and(|weights| can_share_rows(ir, weights)) {
            ir.set_attr(op, EXACT_INPUT, Attr::Unit);
        }
    }
}

pub fn needs_exact_input(ir: &Ir, op: Op) -> bool {
    ir.flag(op, EXACT_INPUT)
}

/// Whether all the layers and lookups that share these weights can take a scale for each row.
pub fn can_share_rows(ir: &Ir, weights: Value) -> bool {
    let can = |op: Op| !is_per_tensor(ir, op) && (!looks_up(ir, op) || table_of(ir, op).is_some());
    ir.users(weights).all(can)
}

/// Whether a lookup's table is to have a scale for each row. Where that puts float ops among integer
/// ones, it `is_costly`.
pub fn wants_rows(ir: &Ir, op: Op, is_costly: bool) -> bool {
    let Some((table, numbers)) = table_of(ir, op) else { return false };
    if is_by_rows(ir, op) {
        return true;
    }
    if ir.users(table).any(|user| is_tied(ir, user)) {
        return can_share_rows(ir, table) && hazards::of_rounding(ir, op).is_none();
    }
    let is_cheap = !is_costly && numbers.shape()[1] >= LONG_ROW;
    gain(&numbers) >= Some(if is_cheap { SMALL_GAIN } else { LARGE_GAIN })
        && hazards::of_rounding(ir, op).is_none()
}

pub fn is_by_rows(ir: &Ir, op: Op) -> bool {
    ir.flag(op, BY_ROWS)
}

pub fn scale_rows(ir: &mut Ir, lookup: Op) {
    ir.set_attr(lookup, BY_ROWS, Attr::Unit);
}

/// How much finer the steps of the faintest eighth of the rows would be with scales of their own.
fn gain(table: &Tensor) -> Option<f32> {
    let ends = table.extremes(Some(0)).ok()?.into_iter();
    let mut reaches: Vec<_> = ends.map(|(min, max)| max.max(-min)).filter(|&it| it > 0.0).collect();
    reaches.sort_by(f32::total_cmp);
    Some(reaches.last()? / reaches[reaches.len() / 8]).filter(|gain| gain.is_finite())
}

/// gather(dequantize(table), i)  =>  dequantize(gather(codes, i)) * gather(scales, i)
pub fn look_up_rows(b: &mut Builder, gather: Gather) -> Option<Value> {
    let (codes, quant) = stored(b, source(b, gather.params)?)?;
    let (ty, rows) = (b.root_type(), *codes.shape().first()?);
    require!((gather.axis, gather.batch_dims, codes.rank()) == (0, 0, 2) && ty.rank()? <= 4);
    require!(quant.bits == 8 && quant.axis() == Some(0) && quant.is_symmetric());
    let scales = quant.grids().into_iter().map(|grid| grid.0 as f32).collect();
    let whole_numbers = quant.with_grids(None, &[(1.0, 0)]).ty();
    let params = build::quantized(b, codes, whole_numbers);
    let input = b.emit_as(ty.with_element(whole_numbers), Gather { params, ..gather });
    let lhs = b.emit_as(ty, Dequantize { input });
    let params = b.constant(Tensor::from_vec(&[rows, 1], scales));
    let column = [ty.shape()?.split_last()?.1, &[1]].concat();
    let rhs = b.emit_as(ty.with_shape(&column), Gather { params, ..gather });
    let rows = b.emit_as(ty, Mul { lhs, rhs, fused_activation_function: Activation::None });
    for op in [b.defining_op(rhs)?, b.defining_op(rows)?] {
        scale_rows(b, op);
    }
    Some(rows)
}
