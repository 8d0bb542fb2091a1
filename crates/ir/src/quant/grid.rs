//! Choosing the grid of a quantized type, and moving numbers onto it and off it.

use crate::{DType, QuantParams, QuantType, Real, Tensor, Type, TypeKind, require};
use tfmill_tensor::BinaryOp;

/// A scale and a zero point.
pub type Grid = (f64, i64);

/// A narrower range would give scales that kernels cannot compute with.
pub const NARROWEST_RANGE: f64 = 1e-6;

impl QuantType {
    /// Storage for `f32` that has no grid yet. A narrow range leaves out the lowest value.
    pub fn storage(signed: bool, bits: u32, narrow: bool) -> QuantType {
        let (low, high) = QuantType::full_range(signed, bits);
        let range = (low + i64::from(narrow), high);
        QuantType { signed, bits, range, expressed: Some(Type::F32), params: QuantParams::Any }
    }

    pub fn ty(self) -> Type {
        Type::new(TypeKind::Quant(self))
    }

    pub fn axis(&self) -> Option<usize> {
        if let QuantParams::PerAxis { axis, .. } = self.params { Some(axis) } else { None }
    }

    /// One for each position of the axis, or else just one.
    pub fn grids(&self) -> Vec<Grid> {
        match &self.params {
            QuantParams::Any => Vec::new(),
            QuantParams::PerTensor { scale, zero_point } => vec![(scale.0, *zero_point)],
            QuantParams::PerAxis { scales, zero_points, .. } => {
                scales.iter().map(|scale| scale.0).zip(zero_points.iter().copied()).collect()
            }
        }
    }

    /// The same storage with other grids.
    #[must_use]
    pub fn with_grids(&self, axis: Option<usize>, grids: &[Grid]) -> QuantType {
        let params = match (axis, grids.first()) {
            (_, None) => QuantParams::Any,
            (None, Some(&(scale, zero_point))) => {
                QuantParams::PerTensor { scale: Real(scale), zero_point }
            }
            (Some(axis), _) => {
                let (scales, zero_points) = grids.iter().map(|grid| (Real(grid.0), grid.1)).unzip();
                QuantParams::PerAxis { axis, scales, zero_points }
            }
        };
        QuantType { params, ..*self }
    }

    /// The same real numbers in signed or in unsigned storage.
    #[must_use]
    pub fn with_sign(&self, signed: bool) -> QuantType {
        let lowest = |signed| QuantType::full_range(signed, self.bits).0;
        let shift = lowest(signed).wrapping_sub(lowest(self.signed));
        let shifted = |(scale, zero_point): Grid| (scale, zero_point.saturating_add(shift));
        let grids: Vec<_> = self.grids().into_iter().map(shifted).collect();
        let range = (self.range.0.saturating_add(shift), self.range.1.saturating_add(shift));
        QuantType { signed, range, ..self.with_grids(self.axis(), &grids) }
    }

    /// The grid of this storage that spans a range, shifted so that zero is exact.
    pub fn grid_for(&self, min: f64, max: f64) -> Grid {
        let half = NARROWEST_RANGE / 2.0;
        let (min, max) = if max - min < NARROWEST_RANGE { (-half, half) } else { (min, max) };
        let (low, high) = (self.range.0 as f64, self.range.1 as f64);
        let scale = (max - min) / (high - low);
        // Either end gives the zero point; the one with the smaller terms rounds less.
        let from_low = low.abs() + (min / scale).abs() < high.abs() + (max / scale).abs();
        let zero_point = if from_low { low - min / scale } else { high - max / scale };
        (scale, zero_point.max(low).min(high).round() as i64)
    }

    pub fn is_symmetric(&self) -> bool {
        self.grids().iter().all(|&(_, zero_point)| zero_point == 0)
    }

    /// How constants hold the stored integers: signless, as in MLIR.
    pub fn stored_dtype(&self) -> DType {
        match self.bits {
            4 => DType::I4,
            ..=8 => DType::I8,
            9..=16 => DType::I16,
            17..=32 => DType::I32,
            _ => DType::I64,
        }
    }

    /// The scales and the zero points, shaped to broadcast against `like`.
    fn operands(&self, like: &Tensor) -> Option<[Tensor; 2]> {
        let (grids, mut shape) = (self.grids(), vec![1; like.rank()]);
        if let Some(axis) = self.axis() {
            *shape.get_mut(axis)? = like.shape()[axis];
        }
        require!(grids.len() == shape.iter().product());
        let column = |part: fn(&Grid) -> f64| {
            let exact = Tensor::from_vec(&shape, grids.iter().map(part).collect());
            // Left lazy, it would be cast anew for each weight.
            Some(exact.cast(like.dtype()).ok()?.evaluated())
        };
        Some([column(|grid| grid.0)?, column(|grid| grid.1 as f64)?])
    }

    /// The stored integers that come nearest to real numbers. Lazy.
    pub fn quantize(&self, real: &Tensor) -> Option<Tensor> {
        let real = real.cast(if self.bits > 16 { DType::F64 } else { DType::F32 }).ok()?;
        let [scales, zero_points] = self.operands(&real)?;
        let mut steps = real.zip(BinaryOp::Div, &scales).ok()?;
        if !self.is_symmetric() {
            steps = steps.zip(BinaryOp::Add, &zero_points).ok()?;
        }
        steps.round_to(self.stored_dtype(), self.range).ok()
    }

    /// The numbers that stored integers stand for. Lazy.
    pub fn dequantize(&self, stored: &Tensor) -> Option<Tensor> {
        let storage = QuantType::storage(self.signed, self.bits, false).ty().dtype()?;
        let mut steps = stored.cast(storage).ok()?.cast(DType::F32).ok()?;
        let [scales, zero_points] = self.operands(&steps)?;
        if !self.is_symmetric() {
            steps = steps.zip(BinaryOp::Sub, &zero_points).ok()?;
        }
        steps.zip(BinaryOp::Mul, &scales).ok()
    }

    /// What is left of real numbers after a round trip through this type.
    pub fn snap(&self, real: &Tensor) -> Option<Tensor> {
        self.dequantize(&self.quantize(real)?)
    }
}
