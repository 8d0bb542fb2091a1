//! Dense layers on integers as convolutions with a filter of one pixel, which compute the same.
//!
//! `tfl-convolve-narrow-dense` does that for 4-bit weights. TFLite Micro's dense layer takes one
//! scale for all of those, whatever the file says, and its convolution one for each channel.

use crate::constants::stored;
use tfmill_ir::{Builder, DYNAMIC, Ir, Op, QuantType, Tensor, Value, View, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tfl::element::{QI4, QI8, is_in};
use tfmill_tfl::{self as tfl, Conv2d, FullyConnected, Padding, WeightsFormat, build};

pub static CONVOLVE_NARROW_DENSE: Pass = Pass::on_functions(
    "tfl-convolve-narrow-dense",
    "Makes convolutions of the integer dense layers whose 4-bit weights have a scale per channel",
    |ir, function, _| {
        for op in ir.find_all(function, tfl::QConst::NAME) {
            let is_narrow = |it: &Value| is_in(ir.ty(*it), QI4) && tfl::is_per_axis(ir.ty(*it));
            if let Some(weights) = ir.result(op).filter(is_narrow) {
                convolve_users(ir, weights);
            }
        }
        erase_dead_ops(ir, function);
        Ok(())
    },
);

/// Of the dense layers on bytes that take these weights.
pub fn convolve_users(ir: &mut Ir, weights: Value) -> Option<()> {
    let (codes, quant) = stored(ir, weights)?;
    let &[units, depth] = codes.shape() else { return None };
    let filter = codes.reshape(&[units, 1, 1, depth]).ok()?;
    let filter = build::quantized(&mut ir.builder_after(weights), filter, quant.clone().ty());
    for op in ir.users(weights).collect::<Vec<_>>() {
        convolve(ir, op, weights, filter);
    }
    Some(())
}

fn convolve(ir: &mut Ir, op: Op, weights: Value, filter: Value) -> Option<()> {
    let (dense, ty): (FullyConnected, _) = (ir.view(op)?, ir.result_type(op)?);
    let (quant, &[units, depth]) = (ir.ty(weights).quant()?, ir.shape(weights)?) else {
        return None;
    };
    let (step, _) = *ir.ty(dense.input).quant()?.grids().first()?;
    require!(dense.filter == weights && is_in(ty, QI8) && units > 0);
    require!(dense.weights_format == WeightsFormat::Default && build::is_spellable(ty.shape()?));
    let rows = ty.num_elements().map_or(DYNAMIC, |count| count / units);
    let b = &mut Builder::before(ir, op);
    let bias = dense.bias.unwrap_or_else(|| {
        let grids: Vec<_> = quant.grids().iter().map(|grid| (grid.0 * step, 0)).collect();
        let sums = QuantType::storage(true, 32, false).with_grids(quant.axis(), &grids);
        build::quantized(b, Tensor::vector(vec![0i32; units as usize]), sums.ty())
    });
    let conv = Conv2d {
        input: build::reshape(b, dense.input, &[1, rows, 1, depth])?,
        filter,
        bias: Some(bias),
        padding: Padding::Valid,
        stride_w: 1,
        stride_h: 1,
        fused_activation_function: dense.fused_activation_function,
        dilation_w_factor: 1,
        dilation_h_factor: 1,
    };
    let convolved = b.emit_as(ty.with_shape(&[1, rows, 1, units]), conv);
    let result = build::reshape(b, convolved, ty.shape()?)?;
    ir.replace(op, &[result]);
    Some(())
}
