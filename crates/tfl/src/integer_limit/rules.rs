//! The limits that are particular to a few ops.

use tfmill_ir::{DType, Result, View, bail, ensure, require};
use tfmill_tensor::Matrix;

use super::formula::{depth, known, reduced_axes};
use super::site::Site;
use super::{Formula, NORMAL, power};
use crate::element::{F32, I32, I64, QI32, QI64, QU8, classify, is_in};
use crate::options::{accumulator_type, takes_power_of_two_path};
use crate::{ACTIVATION, Activation, Add, LayerKind};

/// A kernel finds the code of a bound in 32 bits.
pub fn bound_in_steps(bound: f64) -> Option<(f64, f64)> {
    bound.is_finite().then_some((bound / (power(31) - power(16)), NORMAL.1))
}

pub fn activation_in_steps(site: &Site) -> Option<(f64, f64)> {
    bound_in_steps(site.ir.get::<Activation>(site.op, ACTIVATION)?.bounds()?.1)
}

/// The kernel shifts a quotient right by more than 31 bits if that is well below one step.
pub fn least_quotient(site: &Site) -> Option<(f64, f64)> {
    let (x, y) = (site.extent(0)?, site.extent(1)?);
    Some((NORMAL.0, x.scale / y.scale / power(y.span.log2() as i32 - 1)))
}

/// On this path the kernel only shifts, and only one operand, to the right. ADD does not broadcast.
pub fn shifts_one_operand(site: &Site) -> Result {
    let Some(((x, y), result)) = site.extent(0).zip(site.extent(1)).zip(site.result_scale()) else {
        return Ok(());
    };
    if takes_power_of_two_path(site.ir, site.op, &[x.scale, y.scale, result]) {
        let shifts = [x, y].map(|operand| (result / operand.scale).log2().round() as i32);
        let fits = matches!(shifts, [0, 0..32] | [0..32, 0]);
        ensure!(fits, "has 'pot_scale_int16', so its result must have the larger operand's scale");
        let broadcasts = site.ir.is(site.op, Add::NAME) && site.shape(0) != site.shape(1);
        ensure!(!broadcasts, "has 'pot_scale_int16', so its operands must have one shape");
    }
    Ok(())
}

/// The reciprocal root draws a straight line across the first 128 steps, where the curve is at its
/// steepest. A result whose grid reaches far up that part shows that such inputs are expected.
pub fn stays_off_the_pole(site: &Site) -> Result {
    const FEWEST_STEPS: f64 = 64.0;
    let Some((input, result)) = site.extent(0).zip(site.result_scale()) else { return Ok(()) };
    let steps = (result * f64::from(i16::MAX)).powi(-2) / input.scale;
    ensure!(
        steps >= FEWEST_STEPS,
        "is far off for inputs below {FEWEST_STEPS} steps, and its result's scale is for {steps:.1}"
    );
    Ok(())
}

/// Some kernels take 16 bits, but not as quantized values.
pub fn has_no_wide_kernel(_: &Site) -> Result {
    bail!("has no kernel for 16 bits")
}

pub fn requantizes(site: &Site) -> Result {
    let gives_unsigned = site.results.iter().any(|&ty| is_in(ty, QU8));
    ensure!(!gives_unsigned, "cannot turn 16 bits into unsigned bytes");
    Ok(())
}

pub fn row_is_at_most<const MOST: u32>(site: &Site) -> Result {
    let length = known(site.shape(0).and_then(<[i64]>::last));
    ensure!(length <= f64::from(MOST), "takes rows of at most {MOST} values, not {length}");
    Ok(())
}

/// XNNPACK adds up neighbouring bytes in lanes of 16 bits.
pub fn sums_short_runs(site: &Site) -> Result {
    const MOST: f64 = 8192.0;
    let axes = reduced_axes(site).unwrap_or_default();
    let trailing = axes.iter().rev().take_while(|&&(size, is_reduced)| is_reduced || size == 1.0);
    let run: f64 = trailing.map(|it| it.0).product();
    ensure!(run <= MOST, "adds up at most {MOST} values along the last axes, not {run}");
    Ok(())
}

/// The sums of a layer on 16 bits are as wide as its bias, or as `quantized_bias_type` says.
pub fn wide_sums(site: &Site) -> Result {
    let bias = site.layer().and_then(|layer| site.operands.get(layer.bias));
    let has_bias = |elements| bias.is_some_and(|&ty| is_in(ty, elements));
    let stated = site.ir.get(site.op, "quantized_bias_type");
    let is_dense = LayerKind::of(site.ir, site.op) == Some(LayerKind::Dense);
    let is_narrow = match stated.or_else(|| accumulator_type(site.ir, site.op)).map(classify) {
        Some(I32) if !has_bias(I64 | QI64) => true,
        Some(I64) if !has_bias(I32 | QI32) => false,
        // If a file does not say, convolutions go by their bias. The reference dense layer takes
        // any bias for 64 bits, and the optimized one takes 32 unless the bias has 64.
        None | Some(F32) if !is_dense => has_bias(I32 | QI32),
        None | Some(F32) if !has_bias(I32 | QI32) => !has_bias(I64 | QI64),
        _ => bail!("needs a 'quantized_bias_type' that is the type of its bias"),
    };
    Formula::Dot.fits(site, if is_narrow { 32 } else { 48 })
}

pub fn wide_depthwise(site: &Site) -> Result {
    ensure!(site.quant(1).is_none_or(|it| it.bits == 8), "takes only 8-bit weights on 16 bits");
    let is_narrow = site.operands.last().is_some_and(|&ty| is_in(ty, I32 | QI32));
    ensure!(!is_narrow, "needs a bias of 64 bits for an input of 16");
    Ok(())
}

/// A gain below 2^-32 counts as 0, which loses sums of more than 32 bits.
pub fn keeps_faint_channels(site: &Site) -> Result {
    let Some(scale) = site.result_scale() else { return Ok(()) };
    // In 16 bits, a few steps are less than the rounding of the weights does.
    let is_lost = |it: &super::formula::Term| {
        it.unit < scale * power(-32) && it.unit * it.most > 16.0 * scale
    };
    if let Some(lost) = Formula::Dot.terms(site).unwrap_or_default().into_iter().find(is_lost) {
        bail!(
            "loses a channel whose sums have the scale {:.2e}, over 2^32 times finer than its result",
            lost.unit
        );
    }
    Ok(())
}

fn has_scale_for_each_channel(site: &Site) -> bool {
    let channels = site.layer().and_then(|layer| site.shape(layer.weights)?.get(layer.axis));
    site.quant(1).is_none_or(|weights| weights.grids().len() as f64 == known(channels))
}

pub fn hybrid_depthwise(site: &Site) -> Result {
    ensure!(site.quant(1).is_none_or(|it| it.bits == 8), "takes only 8-bit weights on floats");
    ensure!(has_scale_for_each_channel(site), "needs a scale for each channel of its weights");
    Ok(())
}

pub fn hybrid_groups(site: &Site) -> Result {
    let depth = |operand| site.shape(operand)?.last().filter(|&&size| size > 0);
    let is_grouped = depth(0).zip(depth(1)).is_some_and(|(input, weights)| input != weights);
    let fits = !is_grouped || has_scale_for_each_channel(site);
    ensure!(fits, "needs a scale for each channel of its weights if it has groups");
    Ok(())
}

/// The kernel finds the scales of the input's rows, and the sums of the weights, as if either had
/// one batch axis. It first merges the input's last one with the rows, if the weights lack that.
pub fn hybrid_batches(site: &Site) -> Result {
    let batch = |operand| Some(site.shape(operand)?.split_last_chunk::<2>()?.0);
    let Some((mut input, weights)) = batch(0).zip(batch(1)) else { return Ok(()) };
    if let ([outer @ .., _], [.., 1], false) = (input, weights, site.ir.flag(site.op, "adj_x")) {
        input = outer;
    }
    let has_one_axis = |sizes: &[i64]| sizes.iter().filter(|&&size| size != 1).count() <= 1;
    let sums_weights = site.ir.flag(site.op, "asymmetric_quantize_inputs");
    let fits = has_one_axis(input) && (has_one_axis(weights) || !sums_weights);
    ensure!(fits, "takes integer weights on floats only along one batch axis");
    Ok(())
}

/// To take off the input's zero point, the builtin kernels on x86 add up each row of the weights in
/// eight lanes of 16 bits. A lane gets two neighbours of every sixteen.
pub fn hybrid_row_sums(site: &Site) -> Result {
    let overflows = || {
        let ((axis, depth), weights) = (depth(site)?, site.extent(1)?);
        let shifts_input = match site.ir.def(site.op).is_inherent("asymmetric_quantize_inputs") {
            true => site.ir.flag(site.op, "asymmetric_quantize_inputs"),
            false => site.quant(1)?.axis().is_some(),
        };
        require!(shifts_input && depth / 8.0 * weights.span > power(15));
        if !site.reads_weights {
            return Some(true);
        }
        let codes = site.rows(1, axis)?.cast(DType::I8).ok()?;
        let rows =
            codes.reshape(&[codes.len().checked_div(depth as usize)?, depth as usize]).ok()?;
        let sums = lane_sums(&Matrix::new(&rows, true)?);
        codes.release();
        Some(sums.into_iter().any(|sum| i16::try_from(sum).is_err()))
    };
    ensure!(overflows() != Some(true), "has long rows of weights whose sums overflow 16 bits");
    Ok(())
}

/// For each of the eight lanes, the sum of each output's codes. They are read as they are stored.
fn lane_sums(codes: &Matrix) -> Vec<i32> {
    let (outputs, whole) = (codes.columns, codes.rows / 16 * 16);
    let mut sums = vec![0; 8 * outputs];
    codes.read_strip(0..outputs, &mut |first, rows| {
        for (at, row) in (first..whole).zip(rows.chunks(outputs)) {
            let lane = &mut sums[at % 16 / 2 * outputs..];
            lane.iter_mut().zip(row).for_each(|(sum, &code)| *sum += i32::from(code as i8));
        }
    });
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use tfmill_tensor::Tensor;

    #[test]
    fn a_lane_adds_two_neighbours_of_every_whole_sixteen() {
        let codes = (0..35).chain((0..35).map(|_| -100)).collect();
        let matrix = Matrix::new(&Tensor::from_vec::<i8>(&[2, 35], codes), true).unwrap();
        let expected: Vec<_> = (0..8).flat_map(|lane| [8 * lane + 34, -400]).collect();
        assert_eq!(lane_sums(&matrix), expected);
    }
}
