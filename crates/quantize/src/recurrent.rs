//! `tfl-quantize-lstm`: the fused LSTM on bytes, with a cell state of 16 bits.

use crate::keep_float::is_kept;
use crate::round_trip::{source, spanning, target_type};
use tfmill_ir::{Builder, Ir, Op, QuantType, Tensor, Type, Value, View, require};
use tfmill_rewrite::Pass;
use tfmill_tfl::{self as tfl, ACTIVATION, Activation, LSTM_INTERMEDIATES, build};

pub const LSTM: &str = tfl::UnidirectionalSequenceLstm::NAME;
/// The largest magnitude that the cell state had during calibration.
pub const CELL_PEAK: &str = "_tfl_cell_peak";

pub static QUANTIZE_LSTM: Pass = Pass::on_functions(
    "tfl-quantize-lstm",
    "Makes each calibrated UNIDIRECTIONAL_SEQUENCE_LSTM take and give signed bytes",
    |ir, function, _| {
        for op in ir.find_all(function, LSTM) {
            quantize(ir, op);
        }
        Ok(())
    },
);

// Where the first of the four gates has each of its operands, and where the states are.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const BIASES: usize = 12;
const HIDDEN: usize = 18;
const CELL: usize = 19;

/// The kernels take the sums in the gates with 12 bits after the point.
const GATE_SCALE: f64 = 1.0 / 4096.0;

fn quantize(ir: &mut Ir, op: Op) -> Option<()> {
    let peak: f32 = ir.remove_attr(op, CELL_PEAK)?.get()?;
    require!(!is_kept(ir, op) && ir.get(op, ACTIVATION) == Some(Activation::Tanh));
    let (mut operands, result) = (ir.operands(op).to_vec(), ir.result(op)?);
    require!(operands.iter().filter(|&&operand| ir.ty(operand).is_tensor()).count() == 15);
    operands[0] = source(ir, operands[0])?;
    let (input, hidden) = (ir.ty(operands[0]).quant()?, target_type(ir, result)?);
    require!([input, hidden].iter().all(|it| it.signed && it.bits == 8 && it.axis().is_none()));

    let constant = |at: usize| ir.const_tensor(*operands.get(at)?);
    let mut constants =
        vec![(HIDDEN, constant(HIDDEN)?, hidden.clone()), (CELL, constant(CELL)?, cell_type(peak))];
    for gate in 0..4 {
        let [weights, recurrent, bias] =
            [INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES].map(|it| it + gate);
        let (numbers, biases) = (constant(weights)?, constant(bias)?);
        // Half of the accumulator stays free for the products.
        let (low, high) = *biases.extremes(None).ok()?.first()?;
        let finest = f64::from(high.max(-low)) / f64::from(i32::MAX / 2) / scale(input)?;
        let step = scale(&weights_type(&numbers)?)?.max(finest);
        constants.push((weights, numbers, symmetric(8, step)));
        constants.push((bias, biases, symmetric(32, step * scale(input)?)));
        constants.push((recurrent, constant(recurrent)?, weights_type(&constant(recurrent)?)?));
    }
    let b = &mut Builder::before(ir, op);
    for (at, numbers, quant) in constants {
        operands[at] = build::quantized(b, quant.quantize(&numbers)?, quant.ty());
    }
    ir.set_operands(op, &operands);
    let types = [vec![symmetric(16, GATE_SCALE); 4], vec![hidden.clone()]].concat();
    for (name, quant) in LSTM_INTERMEDIATES.into_iter().zip(types) {
        ir.set_attr(op, name, Type::tensor(&[0], quant.ty()));
    }
    give_integers(ir, result, hidden);
    Some(())
}

fn give_integers(ir: &mut Ir, result: Value, quant: &QuantType) {
    ir.set_type(result, ir.ty(result).with_element(quant.clone().ty()));
    for quantize in ir.users(result).collect::<Vec<_>>() {
        ir.replace(quantize, &[result]);
    }
}

fn scale(quant: &QuantType) -> Option<f64> {
    Some(quant.grids().first()?.0)
}

fn symmetric(bits: u32, scale: f64) -> QuantType {
    QuantType::storage(true, bits, bits == 8).with_grids(None, &[(scale, 0)])
}

fn weights_type(weights: &Tensor) -> Option<QuantType> {
    spanning(&QuantType::storage(true, 8, true), weights, None, true)
}

/// The kernels need a power of two, with at most 6 bits before the point. With fewer than 3, the
/// room for cells that the samples did not show would shrink for no gain: tanh reads no finer.
fn cell_type(peak: f32) -> QuantType {
    let whole_bits = f64::from(peak).log2().ceil().clamp(3.0, 6.0);
    symmetric(16, (whole_bits - 15.0).exp2())
}
