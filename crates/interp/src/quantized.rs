//! How the interpreter holds quantized values.
//!
//! One with a single grid is a tensor of 16-bit steps from its zero point, as integer kernels take
//! it. The few others are real numbers, rounded onto their grids. So are constants, lazily, and
//! their codes are kept on the side.

use crate::node::{Dense, Floats, fits};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::OnceLock;
use tfmill_ir::{Builder, DType, Ir, Op, QuantType, Tensor, Type, Value, View, require};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::build::BLOCK_SCALES;
use tfmill_tfl::{self as tfl, LayerKind};
use tfmill_vector_kernels::integer::{Codes, Steps};
use tfmill_vector_kernels::{Bounds, Function};

#[derive(Default)]
pub struct Quantized {
    pub types: FxHashMap<Value, &'static QuantType>,
    /// Of the values whose type has them.
    pub steps: FxHashMap<Value, Steps>,
    /// Of the constants, and their steps once those are needed.
    codes: FxHashMap<Value, (Tensor, OnceLock<Option<Tensor>>)>,
    /// The ops with a quantized operand or result.
    pub ops: FxHashSet<Op>,
    /// The ops that have float inputs and integer weights, and whether they give the inputs a zero
    /// point when they round them.
    pub hybrids: FxHashMap<Op, bool>,
}

impl Quantized {
    /// Makes every quantized type `f32`, and every quantized or widened constant a plain one.
    pub fn take_from(ir: &mut Ir) -> Quantized {
        let (mut found, ops) = (Quantized::default(), ir.descendants(ir.module()));
        for &op in &ops {
            if ir.operands(op).iter().chain(ir.results(op)).any(|&it| ir.ty(it).quant().is_some()) {
                found.ops.insert(op);
                found.hybrids.extend(shifts_input(ir, op).map(|shifts| (op, shifts)));
            }
        }
        for op in ops {
            if let Some(numbers) = real_constant(ir, op) {
                let constant = Builder::before(ir, op).constant(numbers);
                let quant = ir.result_type(op).and_then(Type::quant);
                if let Some((quant, codes)) = quant.zip(ir.get::<Tensor>(op, "value")) {
                    found.note(constant, quant);
                    found.codes.insert(constant, (codes, OnceLock::new()));
                }
                ir.replace(op, &[constant]);
                continue;
            }
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let values: Vec<_> =
                blocks.flat_map(|&it| ir.args(it)).chain(ir.results(op)).copied().collect();
            for value in values {
                if let Some(quant) = ir.ty(value).quant() {
                    found.note(value, quant);
                    ir.set_type(value, ir.ty(value).with_element(Type::F32));
                }
            }
        }
        found
    }

    fn note(&mut self, value: Value, quant: &'static QuantType) {
        self.types.insert(value, quant);
        self.steps.extend(steps_of(quant).map(|steps| (value, steps)));
    }

    pub fn codes(&self, constant: Value) -> Option<&Tensor> {
        Some(&self.codes.get(&constant)?.0)
    }

    /// `None` unless it is a constant with one grid.
    pub fn constant_steps(&self, constant: Value) -> Option<Tensor> {
        let ((codes, known), steps) = (self.codes.get(&constant)?, self.steps.get(&constant)?);
        let convert = || {
            let elements =
                with_codes(codes, !steps.is_unsigned(), |it| it.steps(steps.zero as i16))?;
            Some(Tensor::from_vec(codes.shape(), elements))
        };
        known.get_or_init(convert).clone()
    }

    /// Real numbers as `value` holds them. `None` for what needs no change.
    pub fn hold(&self, value: Value, real: &Tensor) -> Option<Tensor> {
        require!(real.dtype() == DType::F32);
        match self.steps.get(&value) {
            Some(steps) => Some(Tensor::from_vec(real.shape(), steps.nearest(&Floats::of(real)?))),
            None => snap(real, self.types.get(&value)?),
        }
    }

    /// The real numbers that `value` stands for when it holds this tensor.
    pub fn real(&self, value: Value, held: &Tensor) -> Tensor {
        let dequantize = || Some(self.steps.get(&value)?.dequantize(&Dense::of(held)?));
        dequantize().map_or_else(|| held.clone(), |real| Tensor::from_vec(held.shape(), real))
    }
}

/// Hands `read` the elements of a tensor of 16 bits or fewer. Constants hold bytes without a sign.
pub fn with_codes<T>(codes: &Tensor, is_signed: bool, read: impl FnOnce(Codes) -> T) -> Option<T> {
    require!(fits(codes.shape()));
    Some(match codes.dtype().size() {
        1 if is_signed => read(Codes::Signed(bytemuck::cast_slice(&codes.bytes()))),
        1 => read(Codes::Unsigned(&codes.bytes())),
        _ => read(Codes::Wide(&Dense::of(codes)?)),
    })
}

/// Kernels use the whole range of their storage, also where a type leaves out its lowest code.
fn steps_of(quant: &QuantType) -> Option<Steps> {
    let [(scale, zero)] = quant.grids()[..] else { return None };
    let (low, high) = QuantType::full_range(quant.signed, quant.bits);
    require!(quant.bits <= 16 && (low..=high).contains(&zero) && (scale as f32).is_normal());
    let step = |code: i64| i16::try_from(code - zero).ok().map(i32::from);
    Some(Steps { scale: scale as f32, zero: zero as i32, low: step(low)?, high: step(high)? })
}

/// `None` for an op that is not hybrid.
fn shifts_input(ir: &Ir, op: Op) -> Option<bool> {
    let weights = ir.ty(ir.operand(op, 1)?).quant()?;
    require!(ir.result_type(op)?.is_float());
    Some(match ir.name(op) {
        tfl::FullyConnected::NAME | tfl::BatchMatMul::NAME => {
            let is_in_blocks = weights.grids().is_empty();
            is_in_blocks || ir.flag(op, "asymmetric_quantize_inputs")
        }
        _ if LayerKind::of(ir, op) == Some(LayerKind::Convolution) => weights.axis().is_some(),
        _ => true,
    })
}

/// The numbers that a quantized constant stands for, or that widening a constant gives.
pub fn real_constant(ir: &Ir, op: Op) -> Option<Tensor> {
    match ir.name(op) {
        tfl::Dequantize::NAME => ir.const_tensor(ir.operand(op, 0)?)?.cast(DType::F32).ok(),
        tfl::QConst::NAME => {
            let stored: Tensor = ir.get(op, "value")?;
            let Some(scales) = ir.get::<Tensor>(op, BLOCK_SCALES) else {
                return ir.result_type(op)?.quant()?.dequantize(&stored);
            };
            let size = stored.len().checked_div(scales.len())?;
            let column =
                scales.cast(DType::F32).ok()?.evaluated().reshape(&[scales.len(), 1]).ok()?;
            let blocks = stored.cast(DType::F32).ok()?.reshape(&[scales.len(), size]).ok()?;
            blocks.zip(BinaryOp::Mul, &column).ok()?.reshape(stored.shape()).ok()
        }
        _ => None,
    }
}

/// Rounds real numbers onto a grid.
pub fn snap(real: &Tensor, quant: &QuantType) -> Option<Tensor> {
    let [(scale, zero_point)] = quant.grids()[..] else { return quant.snap(real) };
    let [low, high] = [quant.range.0, quant.range.1].map(|end| end as f32 - zero_point as f32);
    let rounded = tfmill_vector_kernels::map(
        Function::Snap(scale as f32, Bounds(low, high)),
        &Floats::of(real)?,
    );
    Some(Tensor::from_vec(real.shape(), rounded))
}
