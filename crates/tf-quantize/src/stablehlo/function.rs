//! The quantized version of a spot's function.

use super::convert;
use super::method::Scales;
use super::spot::Spot;
use crate::grids;
use tfmill_ir::{Builder, Ir, Mapping, Name, Op, Position, QuantType, Tensor, Type, require};

/// What is known of an operand of a call, or what is to become of it. Without a type it stays.
#[derive(Clone, Default)]
pub struct Operand {
    pub constant: Option<Tensor>,
    pub quant: Option<QuantType>,
}

/// The types of a quantized function. Constants hold their integers.
pub struct Plan {
    pub operands: Vec<Operand>,
    /// The type that the layer computes in, and the one that it gives. Without them, floats.
    sums_and_output: Option<[QuantType; 2]>,
}

impl Operand {
    fn stored(real: &Tensor, quant: QuantType) -> Option<Operand> {
        Some(Operand { constant: Some(quant.quantize(real)?), quant: Some(quant) })
    }

    /// On the grid of its range, or of its elements if it is a constant.
    fn activation(&self) -> Option<Operand> {
        let Some(real) = &self.constant else { return self.quant.is_some().then(|| self.clone()) };
        let (min, max) = *real.extremes(None).ok()?.first()?;
        Operand::stored(real, grids::for_range(min.into(), max.into())?)
    }
}

impl Plan {
    pub fn weight_only(ir: &Ir, spot: &Spot, known: &[Operand], scales: Scales) -> Option<Plan> {
        require!(matches!(ir.name(spot.layer), "stablehlo.convolution" | "stablehlo.dot_general"));
        let weights = known.get(1)?.constant.as_ref()?;
        let axis = match scales {
            Scales::Unstated => None,
            Scales::PerChannel => spot.channel_axes(ir).map(|axes| axes.0),
            Scales::Along(axis) => Some(axis).filter(|&axis| axis < weights.rank()),
        };
        let weights = Operand::stored(weights, grids::for_weights(weights, axis)?)?;
        Some(Plan { operands: vec![Operand::default(), weights], sums_and_output: None })
    }

    pub fn static_range(
        ir: &Ir,
        spot: &Spot,
        known: &[Operand],
        output: QuantType,
        scales: Scales,
        per_channel: bool,
    ) -> Option<Plan> {
        require!(ir.result_type(spot.layer)?.element() == Type::F32);
        let input = known.first()?.activation()?;
        let input_type = input.quant.clone()?;
        let (others, sums) = match ir.name(spot.layer) {
            "stablehlo.add" => (vec![known.get(1)?.activation()?], output.clone()),
            "stablehlo.gather" => (vec![], input_type),
            // A convolution has a scale for each channel only if its method says so.
            name => {
                let is_stated = name == "stablehlo.dot_general" || scales != Scales::Unstated;
                let axes = spot.channel_axes(ir).filter(|&(axis, _)| {
                    per_channel && is_stated && !matches!(scales, Scales::Along(it) if it != axis)
                });
                let with_axes = |axes| product(ir, spot, known, &input_type, axes, is_stated);
                axes.and_then(|axes| with_axes(Some(axes))).or_else(|| with_axes(None))?
            }
        };
        let output = match spot.ceiling {
            Some(ceiling) => rectified(output, ceiling)?,
            None => output,
        };
        Some(Plan {
            operands: [vec![input], others].concat(),
            sums_and_output: Some([sums, output]),
        })
    }

    /// Adds the quantized copy of `function`, and gives its name and the type of its result.
    pub fn define(&self, ir: &mut Ir, function: Op) -> Option<(Name, Type)> {
        let old = ir.symbol_name(function)?;
        let name = format!("quantized_{}", old.strip_prefix("composite_").unwrap_or(old));
        let name = ir.unique_symbol_name(function, &name);
        let copy = ir.clone_op(function, &mut Mapping::default());
        ir.set_attr(copy, "sym_name", name);
        ir.set_public(copy, false);
        ir.place(copy, Position::After(function));
        let (spot, end) = (Spot::filling(ir, copy)?, ir.function_return(copy)?);
        let retype = |ir: &mut Ir, value, quant: &QuantType| {
            ir.set_type(value, ir.ty(value).with_element(quant.clone().ty()));
        };
        for (arg, operand) in ir.function_args(copy).to_vec().into_iter().zip(&self.operands) {
            operand.quant.iter().for_each(|quant| retype(ir, arg, quant));
        }
        if let Some([sums, output]) = &self.sums_and_output {
            let bias =
                spot.bias.into_iter().flat_map(|bias| bias.broadcast.into_iter().chain([bias.add]));
            let mut last = ir.result(spot.layer)?;
            for op in [spot.layer].into_iter().chain(bias) {
                last = ir.result(op)?;
                retype(ir, last, sums);
            }
            // The activation is left out: the output's grid ends where it does.
            let result = convert(&mut Builder::before(ir, end), last, output.clone().ty());
            ir.set_operands(end, &[result]);
            for op in ir.children(copy).collect::<Vec<_>>().into_iter().rev().skip(1) {
                if ir.is_unused(op) {
                    ir.erase(op);
                }
            }
        }
        ir.sync_signature(copy);
        Some((name, ir.ty(*ir.returned(copy).first()?)))
    }
}

/// The weights and the bias of a product, and the type of its sums. `axes` are those of the
/// channels in the weights and in the result.
fn product(
    ir: &Ir,
    spot: &Spot,
    known: &[Operand],
    input: &QuantType,
    axes: Option<(usize, usize)>,
    is_narrow: bool,
) -> Option<(Vec<Operand>, QuantType)> {
    let weights = match known.get(1)? {
        Operand { constant: Some(real), .. } => {
            let quant = grids::for_weights(real, axes.map(|axes| axes.0))?;
            let range = if is_narrow { quant.range } else { QuantType::full_range(true, 8) };
            Operand::stored(real, QuantType { range, ..quant })?
        }
        // StableHLO wants no zero point on the right of a product.
        Operand { quant, .. } => {
            let (min, max) = span(quant.as_ref()?)?;
            let reach = Tensor::scalar(max.max(-min) as f32);
            Operand { constant: None, quant: Some(grids::for_weights(&reach, None)?) }
        }
    };
    let (quant, channels) = (weights.quant.clone()?, axes.map_or(0, |axes| axes.1));
    let mut operands = vec![weights];
    if let Some(bias) = spot.bias {
        let axis = match bias.broadcast.filter(|_| quant.axis().is_some()) {
            Some(op) => {
                let targets = tfmill_hlo::attrs::ints(ir, op, "broadcast_dimensions")?;
                targets.iter().position(|&target| target == channels as i64)?
            }
            None => channels,
        };
        let quant = grids::for_sums(input, &quant, axis)?;
        let integers = grids::bias_integers(known.get(2)?.constant.as_ref()?, &quant)?;
        operands.push(Operand { constant: Some(integers), quant: Some(quant) });
    }
    Some((operands, grids::for_sums(input, &quant, channels)?))
}

/// The least and the greatest number of a type with one grid.
fn span(quant: &QuantType) -> Option<(f64, f64)> {
    let (scale, zero_point) = *quant.grids().first()?;
    let real = |stored: i64| (stored as f64 - zero_point as f64) * scale;
    Some((real(quant.range.0), real(quant.range.1)))
}

/// A grid that reaches no further than from zero to `ceiling`, so that rounding to it clamps.
fn rectified(quant: QuantType, ceiling: f64) -> Option<QuantType> {
    let (min, max) = span(&quant)?;
    if min >= 0.0 && max <= ceiling { Some(quant) } else { grids::for_range(0.0, max.min(ceiling)) }
}
