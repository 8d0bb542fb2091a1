//! Convolutions.

use super::narrow;
use super::window::Window;
use tfmill_ir::{Attr, Op, OpState, Scalar, Tensor, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, build};

pub(super) static VOLUME_AND_TRANSPOSED: &[Rule] = rules![
    "tf.Conv2DBackpropInput" => transposed_conv_2d,
    "tf.Conv3D" => conv_3d,
    "tf.Conv3DBackpropInputV2" => transposed_conv_3d,
];

/// Whether the op is a planar convolution whose channels are known.
pub(crate) fn has_known_channels(rw: &Rewriter, op: Op) -> bool {
    let axis = if rw.str_attr(op, "data_format") == Some("NCHW") { 1 } else { 3 };
    rw.operand(op, 0).is_some_and(|input| rw.ty(input).dim(axis).is_some())
}

/// `Conv2D` and `DepthwiseConv2dNative`, whose filters are HWIO and HWIM.
pub(crate) fn conv_2d(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([input, filter], window) = (rw.inputs(op)?, Window::of(rw, op)?);
    let &[height, width, depth, last] = rw.shape(filter).filter(|_| rw.ty(filter).is_static())?
    else {
        return None;
    };
    require!(window.strides.len() == 2 && rw.rank(input).is_none_or(|rank| rank == 4));
    let input = window.enter(rw, input, 0.0)?;
    let multiplier = match rw.ty(input).dim(3) {
        _ if rw.is(op, "tf.DepthwiseConv2dNative") => Some(last),
        // With as many groups as channels, a convolution is depthwise, and that kernel is faster.
        Some(channels @ 2..) if depth == 1 && last % channels == 0 => Some(last / channels),
        _ => None,
    };
    let outputs = if rw.is(op, "tf.Conv2D") { last } else { depth.checked_mul(last)? };
    let zeros =
        Tensor::splat(rw.ty(input).dtype()?, &[outputs as usize], Scalar::Float(0.0)).ok()?;
    let bias = rw.constant_in("tfl", zeros);
    let state = match multiplier {
        Some(multiplier) => {
            let filter = build::reshape(rw, filter, &[1, height, width, outputs])?;
            OpState::of(tfl::DepthwiseConv2d::NAME, &[input, filter, bias])
                .attr("depth_multiplier", i32::try_from(multiplier).ok()?)
        }
        None => OpState::of(
            tfl::Conv2d::NAME,
            &[input, build::transpose(rw, filter, &[3, 0, 1, 2])?, bias],
        ),
    };
    window.leave(rw, state.attrs(window.attrs_with_dilations()))
}

fn conv_3d(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([input, filter], window) = (rw.inputs(op)?, Window::of(rw, op)?);
    require!(window.strides.len() == 3);
    let input = window.enter(rw, input, 0.0)?;
    let state = OpState::of(tfl::Conv3d::NAME, &[input, filter, rw.constant_in("tfl", Attr::Unit)]);
    window.leave(rw, state.attrs(window.attrs_with_dilations()))
}

/// The window of a transposed convolution over `rank` spatial axes, if a builtin can have it.
fn transposed_window(rw: &Rewriter, op: Op, rank: usize) -> Option<Window> {
    let window = Window::of(rw, op)?;
    let sizes = rw.ty(rw.operand(op, 0)?).dim(0).unwrap_or(rank as i64 + 2);
    let fits = window.strides.len() == rank && sizes == rank as i64 + 2;
    (fits && !window.channels_first && window.margins.is_empty()).then_some(window)
}

fn transposed_conv_2d(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([sizes, filter, input], window) = (rw.inputs(op)?, transposed_window(rw, op, 2)?);
    let is_grouped =
        rw.ty(filter).dim(2).zip(rw.root_type().dim(3)).is_some_and(|(own, all)| own != all);
    require!(!window.is_dilated() && !is_grouped);
    let filter = build::transpose(rw, filter, &[2, 0, 1, 3])?;
    let state = OpState::of(
        tfl::TransposeConv::NAME,
        &[sizes, filter, input, rw.constant_in("tfl", Attr::Unit)],
    );
    window.leave(rw, state.attrs(window.attrs()))
}

fn transposed_conv_3d(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let ([sizes, filter, input], window) = (rw.inputs(op)?, transposed_window(rw, op, 3)?);
    let bias = rw.constant_in("tfl", Attr::Unit);
    let state = OpState::of(tfl::Conv3dTranspose::NAME, &[narrow(rw, sizes), filter, input, bias]);
    window.leave(rw, state.attrs(window.attrs_with_dilations()))
}
