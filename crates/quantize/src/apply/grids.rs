//! Choosing the grids around one op, within what its kernel can compute with.
//!
//! Each value first gets the grid that its range asks for. Where the ratio of scales is then beyond
//! the kernel, the finer side gives way: it holds digits that the coarser side cannot pass on. A
//! value that was always zero has no range to go by, and takes the scale that suits its neighbours.

use super::{Applier, Obstacle};
use crate::constants::real_constant;
use crate::plan::Precision;
use crate::prepare::biases;
use crate::ranges::{Basis, spanning};
use crate::roles::{Layer, Role, fixed_type, real_operands, real_results};
use crate::round_trip::{source_type, target_type};
use tfmill_ir::{Op, QuantType, Tensor, Value};

pub struct Chosen {
    /// The real ones, but for a bias.
    pub operands: Vec<Operand>,
    pub results: Vec<QuantType>,
}

pub struct Operand {
    pub index: usize,
    pub value: Value,
    pub quant: QuantType,
    /// Of a constant that is rounded afresh.
    pub numbers: Option<Tensor>,
    is_zero: bool,
}

impl Operand {
    fn coarsest(&self) -> f64 {
        scales(&self.quant).fold(0.0, f64::max)
    }

    fn rescale(&mut self, rescale: impl FnMut(f64) -> f64) {
        self.quant = rescaled(&self.quant, rescale);
    }
}

fn scales(quant: &QuantType) -> impl Iterator<Item = f64> {
    quant.grids().into_iter().map(|grid| grid.0)
}

fn rescaled(quant: &QuantType, mut rescale: impl FnMut(f64) -> f64) -> QuantType {
    let grids: Vec<_> = quant.grids().into_iter().map(|grid| (rescale(grid.0), grid.1)).collect();
    quant.with_grids(quant.axis(), &grids)
}

/// Where nothing else decides the scale of zeros.
fn unit_grid(bits: u32) -> QuantType {
    let storage = QuantType::storage(true, bits, false);
    storage.with_grids(None, &[(1.0 / storage.range.1 as f64, 0)])
}

impl Applier<'_> {
    pub(super) fn choose(&mut self, op: Op, role: Role, bits: u32) -> Result<Chosen, Obstacle> {
        if role.keeps_grid() {
            return self.shared_grid(op, bits).ok_or(Obstacle::NoRange);
        }
        let mut positions = real_operands(self.ir, op);
        positions.retain(|it| role.layer().is_none_or(|layer| it.0 != layer.bias));
        let operands = positions.into_iter().map(|it| self.operand(op, role, it, bits));
        let mut operands = operands.collect::<Option<Vec<_>>>().ok_or(Obstacle::NoRange)?;
        let wanted = match (role, real_results(self.ir, op).first()) {
            (_, None) => None,
            (Role::Fixed(grid), _) => Some(Basis::Grid(fixed_type(grid, &unit_grid(bits)))),
            (_, Some(&result)) => Some(self.result_basis(result, bits).ok_or(Obstacle::NoRange)?),
        };
        scale_zeros(&mut operands, role, wanted.as_ref());
        // A softmax of values too close to tell apart is flat on any grid, but a comparison is not.
        for operand in operands.iter_mut().filter(|it| wanted.is_some() || it.is_zero) {
            let least = *tfmill_tfl::operand_scales(self.ir, op, operand.index, bits).start();
            operand.rescale(|scale| scale.max(least));
        }
        if let Some(layer) = role.layer() {
            self.make_room_for_bias(op, layer, &mut operands).ok_or(Obstacle::NoKernel)?;
        }
        let results = match wanted {
            None => Vec::new(),
            Some(Basis::Grid(fixed)) if matches!(role, Role::Fixed(_)) => vec![fixed],
            Some(Basis::Zeros) => {
                let (least, most) = self.result_scales(op, &operands, bits);
                vec![rescaled(&unit_grid(bits), |_| {
                    natural_scale(&operands, role).min(most).max(least)
                })]
            }
            Some(Basis::Grid(wanted)) => {
                if let Some(layer) = role.layer() {
                    lift_faint_channels(&mut operands, layer, scales(&wanted).sum());
                }
                let (least, _) = self.result_scales(op, &operands, bits);
                vec![rescaled(&wanted, |scale| scale.max(least))]
            }
        };
        Ok(Chosen { operands, results })
    }

    /// What training gave the result, or else what its range asks for.
    fn result_basis(&mut self, result: Value, bits: u32) -> Option<Basis> {
        let trained =
            target_type(self.ir, result).filter(|it| crate::roles::is_activation_type(it, bits));
        trained.map(|quant| Basis::Grid(quant.clone())).or_else(|| self.basis(result, bits))
    }

    /// For an op that needs one grid throughout. It keeps that of its only operand.
    fn shared_grid(&mut self, op: Op, bits: u32) -> Option<Chosen> {
        let (positions, results) = (real_operands(self.ir, op), real_results(self.ir, op));
        let given = positions.iter().find_map(|it| self.given(it.1, bits)).cloned();
        let quant = match (&positions[..], given) {
            ([_], Some(given)) => given,
            (_, given) => {
                let bases: Vec<_> =
                    results.iter().filter_map(|&it| self.result_basis(it, bits)).collect();
                match bases.into_iter().next() {
                    Some(Basis::Grid(quant)) => quant,
                    Some(Basis::Zeros) => given.unwrap_or_else(|| unit_grid(bits)),
                    None => given
                        .filter(|_| results.iter().all(|&it| self.statistics.of(it).is_none()))?,
                }
            }
        };
        let operand = |(index, value): (usize, Value)| {
            let is_fresh = source_type(self.ir, value) != Some(&quant);
            let numbers = real_constant(self.ir, value).filter(|_| is_fresh);
            Operand { index, value, quant: quant.clone(), numbers, is_zero: false }
        };
        let operands = positions.into_iter().map(operand).collect();
        Some(Chosen { operands, results: vec![quant; results.len()] })
    }

    /// An operand with the grid that it asks for by itself.
    fn operand(
        &mut self,
        op: Op,
        role: Role,
        (index, value): (usize, Value),
        bits: u32,
    ) -> Option<Operand> {
        let layer = role.layer().filter(|layer| layer.weights == index);
        let least_bits =
            if self.plan.precision(op) == Precision::Int4 && bits == 8 { 4 } else { 8 };
        let made = match layer {
            Some(layer) => source_type(self.ir, value)
                .filter(|it| fits_layer(it, layer) && it.bits >= least_bits),
            None => self.given(value, bits),
        };
        let mut operand =
            Operand { index, value, quant: unit_grid(bits), numbers: None, is_zero: false };
        if let Some(numbers) = real_constant(self.ir, value) {
            let quant = match (made, layer) {
                (Some(trained), _) => Some(trained.clone()),
                (_, Some(_))
                    if let Some(quant) =
                        self.weight_types.get(&op).filter(|it| it.bits >= least_bits) =>
                {
                    Some(quant.clone())
                }
                (_, Some(layer)) => {
                    let axis =
                        (!crate::per_tensor::is_per_tensor(self.ir, op)).then_some(layer.axis);
                    Some(crate::weights::symmetric(&numbers, axis)?)
                }
                _ => {
                    let range = *numbers.extremes(None).ok()?.first()?;
                    tfmill_ir::require!((range.1 - range.0).is_finite());
                    spanning(range, bits, role == Role::Multiplies)
                }
            };
            operand.is_zero = quant.is_none();
            operand.quant = quant.unwrap_or(operand.quant);
            operand.numbers = Some(numbers).filter(|_| made.is_none());
            return Some(operand);
        }
        let basis = self.basis(value, if layer.is_some() { 8 } else { bits });
        operand.is_zero = matches!(basis, Some(Basis::Zeros));
        operand.quant = match (made, basis) {
            (Some(made), _) => made.clone(),
            (None, Some(Basis::Grid(quant))) => quant,
            (None, Some(Basis::Zeros)) => unit_grid(if layer.is_some() { 8 } else { bits }),
            (None, None) => return None,
        };
        Some(operand).filter(|it| layer.is_none_or(|layer| fits_layer(&it.quant, layer)))
    }

    /// Where a bias would overflow its accumulator, the weights are too small to matter, and give
    /// way. `None` for a bias that is computed, which no kernel can round.
    fn make_room_for_bias(&self, op: Op, layer: Layer, operands: &mut [Operand]) -> Option<()> {
        let Some(bias) = self.ir.operand(op, layer.bias).filter(|&it| self.ir.ty(it).is_tensor())
        else {
            return Some(());
        };
        let input = operands.iter().find(|it| it.index == layer.input)?;
        // A little short of the room, so that rounding does not lead past it.
        let room = 0.999 * biases::room(input.quant.bits) * input.coarsest();
        let weights = operands.iter_mut().find(|it| it.index == layer.weights)?;
        let ends = real_constant(self.ir, bias)?.extremes(weights.quant.axis().map(|_| 0)).ok()?;
        let mut least = ends.into_iter().map(|(min, max)| f64::from(max.max(-min)) / room);
        weights.rescale(|scale| least.next().map_or(scale, |least| scale.max(least)));
        Some(())
    }

    /// The finest and the coarsest scale that the kernel can give its result.
    fn result_scales(&self, op: Op, operands: &[Operand], bits: u32) -> (f64, f64) {
        let mut types = self.ir.operand_types(op);
        for Operand { index, quant, .. } in operands {
            types[*index] = types[*index].with_element(quant.clone().ty());
        }
        tfmill_tfl::result_scales(self.ir, op, &types, bits).into_inner()
    }
}

/// A kernel takes a gain below 2^-32 for zero, and so loses a channel's bias with its weights.
/// Weights that faint add nothing to the result, and can have a coarser scale.
fn lift_faint_channels(operands: &mut [Operand], layer: Layer, result: f64) {
    const LEAST_GAIN: f64 = 1.0 / (1u32 << 31) as f64;
    let input = operands.iter().find(|it| it.index == layer.input).map_or(1.0, Operand::coarsest);
    for weights in operands.iter_mut().filter(|it| it.index == layer.weights) {
        weights.rescale(|scale| scale.max(LEAST_GAIN * result / input));
    }
}

fn fits_layer(weights: &QuantType, layer: Layer) -> bool {
    let has_axis = weights.axis().is_none_or(|own| own == layer.axis);
    weights.signed && matches!(weights.bits, 4 | 8) && weights.is_symmetric() && has_axis
}

/// A scale for a result that was always zero, at which the kernel's gain is an ordinary one.
fn natural_scale(operands: &[Operand], role: Role) -> f64 {
    let scales = operands.iter().map(Operand::coarsest);
    match role {
        Role::Layer(_) | Role::Multiplies => scales.product::<f64>() * f64::from(i8::MAX),
        _ => scales.fold(0.0, f64::max),
    }
}

/// Keeps the operands that were always zero from making the result coarse.
fn scale_zeros(operands: &mut [Operand], role: Role, result: Option<&Basis>) {
    /// Within this factor, the grid that such an operand has is left as it is.
    const NEAR: f64 = 16.0;
    let others = operands.iter().filter(|it| !it.is_zero).map(Operand::coarsest).reduce(f64::max);
    let result = match result {
        Some(Basis::Grid(quant)) if !matches!(role, Role::Fixed(_)) => scales(quant).next(),
        _ => None,
    };
    let suited = match role {
        Role::Layer(_) | Role::Multiplies => {
            result.zip(others).map(|it| it.0 / it.1 / f64::from(i8::MAX))
        }
        _ => others.or(result),
    };
    for operand in operands.iter_mut().filter(|it| it.is_zero) {
        operand.rescale(|own| {
            suited.filter(|it| !(it / NEAR..it * NEAR).contains(&own)).unwrap_or(own)
        });
    }
}
