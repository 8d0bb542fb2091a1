//! Constants, and ops that move data and keep some operand as an attribute.

use super::{like_root, narrow};
use tfmill_ir::{Attr, Keyword, Op, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{
    self as tfl, Activation, Concatenation, Gather, MirrorMode, MirrorPad, Rfft2d, StridedSlice,
};

pub(super) static RULES: &[Rule] = rules![
    "tf.Const" => constant,
    "tf.ConcatV2" => concatenation,
    "tf.Gather" | "tf.GatherV2" => gather,
    "tf.MatrixDiagV2" | "tf.MatrixDiagV3" => main_diagonal,
    "tf.MatrixSetDiagV2" | "tf.MatrixSetDiagV3" => set_main_diagonal,
    "tf.MirrorPad" => mirror_pad,
    "tf.RFFT2D" => rfft2d,
    "tf.StridedSlice" => strided_slice,
];

fn constant(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let value = rw.attr(op, "value")?.clone();
    // `arith.constant` holds none of TensorFlow's own encodings.
    if matches!(&value, Attr::Opaque(text, _) if text.starts_with("#tf_type")) {
        return Some(rw.emit_as(rw.root_type(), tfl::Const { value }));
    }
    let constant = (tfmill_tfl::DIALECT.constant)(value, rw.root_type())?;
    Some(rw.emit(constant))
}

fn concatenation(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (&axis, values) = rw.operands(op).split_last()?;
    let (axis, values) = (rw.const_int(axis)?.try_into().ok()?, values.to_vec());
    like_root(rw, Concatenation { values, axis, fused_activation_function: Activation::None })
}

fn gather(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (params, indices) = (rw.operand(op, 0)?, rw.operand(op, 1)?);
    let axis = rw.operand(op, 2).map_or(Some(0), |axis| rw.const_int(axis))?.try_into().ok()?;
    let batch_dims = rw.get(op, "batch_dims").unwrap_or(0);
    like_root(rw, Gather { params, indices, axis, batch_dims })
}

/// The builtin makes only square matrices with zeros off the main diagonal.
fn main_diagonal(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let [diagonal, offset, rows, columns, padding] = rw.inputs(op)?;
    let is_square = |size| {
        rw.const_int(size).is_some_and(|size| size == -1 || rw.ty(diagonal).dim(-1) == Some(size))
    };
    require!(
        rw.const_int(offset)? == 0
            && rw.const_splat(padding)? == 0.0
            && is_square(rows)
            && is_square(columns)
    );
    like_root(rw, tfl::MatrixDiag { diagonal })
}

fn set_main_diagonal(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let [input, diagonal, offset] = rw.inputs(op)?;
    require!(rw.const_int(offset)? == 0);
    like_root(rw, tfl::MatrixSetDiag { input, diagonal })
}

fn mirror_pad(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let ([input, pad], mode) = (rw.inputs(op)?, MirrorMode::parse(rw.str_attr(op, "mode")?)?);
    like_root(rw, MirrorPad { input, pad, mode })
}

/// The kernel fails on lengths that are not powers of two, and goes wrong on a single column.
fn rfft2d(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let [input, fft_length] = rw.inputs(op)?;
    let lengths = rw.const_ints(fft_length).unwrap_or_default();
    require!(lengths.last() != Some(&1));
    require!(lengths.into_iter().all(|length| (length as u64).is_power_of_two()));
    like_root(rw, Rfft2d { input, fft_length })
}

fn strided_slice(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let [input, begin, end, strides] = rw.inputs(op)?;
    let [begin, end, strides] = [begin, end, strides].map(|bounds| narrow(rw, bounds));
    let slice = StridedSlice {
        input,
        begin,
        end,
        strides,
        begin_mask: rw.get(op, "begin_mask")?,
        end_mask: rw.get(op, "end_mask")?,
        ellipsis_mask: rw.get(op, "ellipsis_mask")?,
        new_axis_mask: rw.get(op, "new_axis_mask")?,
        shrink_axis_mask: rw.get(op, "shrink_axis_mask")?,
        offset: false,
    };
    like_root(rw, slice)
}
