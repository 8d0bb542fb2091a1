//! The ops that only move or pick quantized elements.

use crate::codes::Codes;
use crate::combiner::{is_in_combiner, neutral_extreme};
use crate::grids::native;
use crate::window::{keyword, margins};
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Gather, inverse, others};
use tfmill_hlo::window::{Axis, of_reduction};
use tfmill_ir::{Build, Ir, Op, Type, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, Activation, build};

pub(super) static RULES: &[Rule] = rules![
    "stablehlo.transpose" => transposed_codes,
    "stablehlo.reshape" | "stablehlo.dynamic_reshape" => reshaped_codes,
    "stablehlo.select" => selected_codes,
    "stablehlo.concatenate" => joined_codes,
    "stablehlo.pad" => padded_codes,
    "stablehlo.slice" => sliced_codes,
    "stablehlo.reduce_window" => pooled_codes,
];

/// The float path does these better. It leaves a broadcast to the op that takes it, and moves an
/// index that is out of range back in, as XLA does, where the builtin fails.
pub(super) static LITERAL: &[Rule] = rules![
    "stablehlo.broadcast_in_dim" => spread_codes,
    "stablehlo.gather" => gathered_codes,
];

/// Whether all that is quantized around `op` has one type, of LiteRT's own and with one grid.
fn keeps_grid(ir: &Ir, op: Op) -> bool {
    let Some(quant) = ir.result_type(op).and_then(native) else { return false };
    let is_same = |ty: &Type| ty.quant().is_none_or(|other| other == quant);
    let types = ir.operand_types(op);
    quant.axis().is_none()
        && types.iter().all(is_same)
        && types.iter().any(|ty| ty.quant().is_some())
        && !is_in_combiner(ir, op)
}

fn moved(rw: &mut Rewriter, builtin: impl Build) -> Option<Value> {
    keeps_grid(rw, rw.root()).then(|| rw.emit_as(rw.root_type(), builtin))
}

/// The first operand, unless it is a constant, which a layer may yet take in another order.
fn activation(ir: &Ir, op: Op) -> Option<Value> {
    ir.operand(op, 0).filter(|&input| keeps_grid(ir, op) && Codes::of(ir, input).is_none())
}

fn transposed_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (input, order) = (activation(rw, op)?, ints(rw, op, "permutation")?);
    let perm = build::ints(rw, &order)?;
    moved(rw, tfl::Transpose { input, perm })
}

fn reshaped_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (input, ty) = (activation(rw, op)?, rw.root_type());
    let shape = match rw.operand(op, 1) {
        Some(shape) => Some(shape).filter(|&shape| rw.element(shape) == Type::I32)?,
        None => build::ints(rw, ty.shape().filter(|_| ty.is_static())?)?,
    };
    moved(rw, tfl::Reshape { input, shape })
}

fn selected_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [condition, x, y] = rw.inputs(op)?;
    moved(rw, tfl::SelectV2 { condition, x, y })
}

fn joined_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (values, axis) = (rw.operands(op).to_vec(), rw.get(op, "dimension")?);
    moved(rw, tfl::Concatenation { values, axis, fused_activation_function: Activation::None })
}

fn padded_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let [input, constant_values] = rw.inputs(op).filter(|_| keeps_grid(rw, op))?;
    require!(ints(rw, op, "interior_padding")?.iter().all(|&gap| gap == 0));
    let (low, high) = (ints(rw, op, "edge_padding_low")?, ints(rw, op, "edge_padding_high")?);
    let padding = rw.constant_in("tfl", margins(&low.into_iter().zip(high).collect::<Vec<_>>())?);
    moved(rw, tfl::PadV2 { input, padding, constant_values })
}

fn sliced_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let input = activation(rw, op)?;
    let [starts, limits, steps] =
        ["start_indices", "limit_indices", "strides"].map(|it| ints(rw, op, it));
    let (begin, steps) = (build::ints(rw, &starts?)?, steps?);
    if steps.iter().all(|&step| step == 1) {
        let size = build::ints(rw, rw.root_type().shape().filter(|_| rw.root_type().is_static())?)?;
        return moved(rw, tfl::Slice { input, begin, size });
    }
    let slice = tfl::StridedSlice {
        input,
        begin,
        end: build::ints(rw, &limits?)?,
        strides: build::ints(rw, &steps)?,
        begin_mask: 0,
        end_mask: 0,
        ellipsis_mask: 0,
        new_axis_mask: 0,
        shrink_axis_mask: 0,
        offset: false,
    };
    moved(rw, slice)
}

fn pooled_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let input = activation(rw, op)?;
    let [Axis::TRIVIAL, rows, columns, Axis::TRIVIAL] = of_reduction(rw, op)?[..] else {
        return None;
    };
    require!([rows, columns].iter().all(|axis| (axis.dilation, axis.base_dilation) == (1, 1)));
    require!(neutral_extreme(rw, op)? < 0.0);
    let pool = tfl::MaxPool2d {
        input,
        padding: keyword(&[rows, columns], rw.shape(input)?.get(1..)?)?,
        stride_h: rows.stride as i32,
        stride_w: columns.stride as i32,
        filter_height: rows.size as i32,
        filter_width: columns.size as i32,
        fused_activation_function: Activation::None,
    };
    moved(rw, pool)
}

fn spread_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (ty, axes) = (rw.root_type(), ints(rw, op, "broadcast_dimensions")?);
    let [mut input] = rw.inputs(op).filter(|_| keeps_grid(rw, op) && ty.is_static())?;
    let shape = build::ints(rw, ty.shape()?)?;
    let added = others(ty.rank()?, &axes);
    let dims: Vec<Value> =
        added.iter().map(|&axis| build::ints(rw, &[axis])).collect::<Option<_>>()?;
    if !axes.is_sorted() {
        let order: Vec<usize> = inverse(&axes).iter().map(|&axis| axis as usize).collect();
        input = build::transpose(rw, input, &order)?;
    }
    for dim in dims {
        input = rw.emit_to(ty.element(), tfl::ExpandDims { input, dim });
    }
    moved(rw, tfl::BroadcastTo { input, shape })
}

/// Each row of the indices names the leading coordinates of a slice that is whole along the rest.
fn gathered_codes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (gather, [params, indices]) = (Gather::of(rw, op)?, rw.inputs(op)?);
    let (shape, batch) = (rw.shape(params)?, rw.rank(indices)? as i64 - 1);
    let depth = gather.start_index_map.len();
    let leading = others(depth, &[]);
    require!(gather.start_index_map == leading && gather.collapsed_slice_dims == leading);
    require!(gather.index_vector_dim == batch && gather.operand_batching_dims.is_empty());
    require!(gather.offset_dims.iter().copied().eq(batch..rw.root_type().rank()? as i64));
    require!(ints(rw, op, "slice_sizes")?.get(depth..)? == shape.get(depth..)?);
    moved(rw, tfl::GatherNd { params, indices })
}
