//! The ops with which training imitates quantization.

use tfmill_ir::{DType, Grid, Name, QuantType, Query, Tensor, require};

/// The smallest and the largest number.
pub type Range = (f32, f32);

/// The type onto whose grid an op rounds its first operand.
pub struct FakeQuant(pub QuantType);

impl FakeQuant {
    pub const OPS: [Name; 7] = [
        "tf.FakeQuantWithMinMaxArgs",
        "tf.FakeQuantWithMinMaxVars",
        "tf.FakeQuantWithMinMaxVarsPerChannel",
        "tf.QuantizeAndDequantize",
        "tf.QuantizeAndDequantizeV2",
        "tf.QuantizeAndDequantizeV3",
        "tf.QuantizeAndDequantizeV4",
    ];

    /// Where a model states its grids, this attribute has a row of the scale, the zero point and the
    /// least integer for each. A range in float32 would round them. They vary along the last axis.
    pub const STATED: Name = "_stated_grids";

    /// The value of [`FakeQuant::STATED`] for a type of 8 bits.
    pub fn statement(quant: &QuantType) -> Tensor {
        let row = |(scale, zero_point): Grid| [scale, zero_point as f64, quant.range.0 as f64];
        let numbers: Vec<f64> = quant.grids().into_iter().flat_map(row).collect();
        Tensor::from_vec(&[numbers.len() / 3, 3], numbers)
    }

    fn stated(q: &Query) -> Option<FakeQuant> {
        let (statement, (axis, ranges)) = (q.get::<Tensor>(Self::STATED)?, FakeQuant::ranges(q)?);
        let numbers = Some(statement).filter(|it| it.shape() == [ranges.len(), 3])?.to_f64s()?;
        let storage = QuantType::storage(*numbers.get(2)? < 0.0, 8, false);
        let grid = |&[scale, zero_point, _]: &[f64; 3]| {
            let is_stored = (storage.range.0..=storage.range.1).contains(&(zero_point as i64));
            (scale > 0.0 && scale.is_finite() && is_stored).then_some((scale, zero_point as i64))
        };
        let grids: Vec<Grid> = numbers.as_chunks().0.iter().map(grid).collect::<Option<_>>()?;
        Some(FakeQuant(storage.with_grids(axis, &grids)))
    }

    /// `None` for other ops, and unless the ranges are known.
    pub fn of(q: &Query) -> Option<FakeQuant> {
        if let Some(stated) = FakeQuant::stated(q) {
            return Some(stated);
        }
        let name = q.ir.name(q.op);
        let is_affine = name.starts_with("tf.FakeQuantWithMinMax");
        require!(is_affine || q.flag("range_given"));
        let (axis, ranges) = FakeQuant::ranges(q)?;
        let bits =
            if name == "tf.QuantizeAndDequantizeV3" { q.int(3)? } else { q.get("num_bits")? };
        require!((2..=16).contains(&bits));
        let signed = !is_affine && q.flag("signed_input");
        let narrow = q.flag("narrow_range") && (is_affine || signed);
        let storage = QuantType::storage(signed, bits as u32, narrow);
        let grid = if is_affine { affine } else { scaled };
        let grids = ranges.into_iter().map(|range| grid(storage.range, range));
        Some(FakeQuant(storage.with_grids(axis, &grids.collect::<Option<Vec<_>>>()?)))
    }

    /// The integers that the op rounds `real` to. Each step is the kernel's, in single precision,
    /// since that decides the ties. `None` for a stated grid, which is no kernel's of TensorFlow.
    pub fn integers(&self, q: &Query, real: &Tensor) -> Option<Tensor> {
        require!(FakeQuant::stated(q).is_none() && real.dtype() == DType::F32);
        let ((axis, ranges), (low, high)) = (FakeQuant::ranges(q)?, self.0.range);
        let is_affine = q.ir.name(q.op).starts_with("tf.FakeQuantWithMinMax");
        let halves_go_up = is_affine || q.str_attr("round_mode") == Some("HALF_UP");
        // One kernel divides by the step, where the others multiply by its inverse.
        let divides = q.ir.is(q.op, "tf.FakeQuantWithMinMaxVars");
        // For each channel: the least number, what turns a distance into steps, and the zero point.
        let channel = |(&(min, max), (_, zero_point)): (&Range, Grid)| {
            if !is_affine {
                let density =
                    |limit: i64, end: f32| Some(limit as f32 / end).filter(|it| *it > 0.0);
                let densities = density(low, min).into_iter().chain(density(high, max));
                return Some((0.0, densities.reduce(f32::min)?, 0));
            }
            let (count, width) = ((high - low) as f32, max - min);
            let least = (low - zero_point) as f32 * (width / count);
            Some((least, if divides { width / count } else { count / width }, zero_point))
        };
        let channels: Vec<_> =
            ranges.iter().zip(self.0.grids()).map(channel).collect::<Option<_>>()?;
        let run: usize = axis.map_or(Some(real.len()), |axis| {
            Some(real.shape().get(axis + 1..)?.iter().product())
        })?;
        let mut integers: Vec<i32> = Vec::with_capacity(real.len());
        for (numbers, &(least, scale, zero_point)) in
            real.to_vec::<f32>().chunks(run.max(1)).zip(channels.iter().cycle())
        {
            let below_zero = if is_affine { (zero_point - low) as f32 } else { 0.0 };
            integers.extend(numbers.iter().map(|&number| {
                let above = number - least;
                let steps = if divides { above / scale } else { above * scale } - below_zero;
                let whole =
                    if halves_go_up { (steps + 0.5).floor() } else { steps.round_ties_even() };
                (whole as i64).saturating_add(zero_point).clamp(low, high) as i32
            }));
        }
        Some(Tensor::from_vec(real.shape(), integers))
    }

    /// The axis along which the ranges differ, if any, and the ranges.
    pub fn ranges(q: &Query) -> Option<(Option<usize>, Vec<Range>)> {
        let axis = match q.ir.name(q.op) {
            "tf.FakeQuantWithMinMaxArgs" => {
                return Some((None, vec![(q.get("min")?, q.get("max")?)]));
            }
            "tf.QuantizeAndDequantize" => {
                return Some((None, vec![(q.get("input_min")?, q.get("input_max")?)]));
            }
            "tf.FakeQuantWithMinMaxVars" => None,
            "tf.FakeQuantWithMinMaxVarsPerChannel" => Some(q.shape(0)?.len().checked_sub(1)?),
            name if name.starts_with("tf.QuantizeAndDequantizeV") => q.get("axis"),
            _ => return None,
        };
        let count = axis.map_or(Some(1), |axis| q.ty(0)?.dim(axis as i64))? as usize;
        let bounds = |operand| q.constant(operand).filter(|bounds| bounds.len() == count);
        let (lows, highs) = (bounds(1)?.to_vec::<f32>(), bounds(2)?.to_vec::<f32>());
        Some((axis.filter(|_| count > 1), lows.into_iter().zip(highs).collect()))
    }
}

/// Zero must be exact, so the range shifts to the nearest grid on which it is. The kernel works in
/// single precision, which decides the ties.
fn affine((low, high): (i64, i64), (min, max): (f32, f32)) -> Option<Grid> {
    let scale = (max - min) / (high - low) as f32;
    require!(scale.is_normal() && scale > 0.0);
    let zero_point = ((low as f32 - min / scale).round() as i64).clamp(low, high);
    Some(((f64::from(max) - f64::from(min)) / (high - low) as f64, zero_point))
}

/// The finest grid around zero that reaches both ends of the range.
fn scaled((low, high): (i64, i64), (min, max): (f32, f32)) -> Option<Grid> {
    let step = |end: f32, limit: i64| if limit == 0 { 0.0 } else { f64::from(end) / limit as f64 };
    let scale = step(min, low).max(step(max, high));
    (scale > 0.0 && scale.is_finite()).then_some((scale, 0))
}
