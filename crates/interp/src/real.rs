//! A module's quantized values as real numbers, with their grids on the side.

use crate::node::Floats;
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Builder, DType, Ir, Op, QuantType, Tensor, Type, Value};
use tfmill_nn::{Bounds, Function};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::build::BLOCK_SCALES;

#[derive(Default)]
pub struct Grids {
    pub of: FxHashMap<Value, &'static QuantType>,
    /// The ops that have float inputs and integer weights.
    pub hybrids: FxHashSet<Op>,
}

/// Makes every quantized type `f32`, and every quantized or widened constant a plain one.
pub fn make_real(ir: &mut Ir) -> Grids {
    let (mut grids, ops) = (Grids::default(), ir.descendants(ir.module()));
    for &op in &ops {
        let has_integer_weights = ir.operand(op, 1).is_some_and(|it| ir.ty(it).quant().is_some());
        if has_integer_weights && ir.result_type(op).is_some_and(Type::is_float) {
            grids.hybrids.insert(op);
        }
    }
    for op in ops {
        if let Some(numbers) = real_constant(ir, op) {
            let constant = Builder::before(ir, op).constant(numbers);
            ir.replace(op, &[constant]);
            continue;
        }
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let values: Vec<_> =
            blocks.flat_map(|&it| ir.args(it)).chain(ir.results(op)).copied().collect();
        for value in values {
            if let Some(quant) = ir.ty(value).quant() {
                grids.of.insert(value, quant);
                ir.set_type(value, ir.ty(value).with_element(Type::F32));
            }
        }
    }
    grids
}

fn real_constant(ir: &Ir, op: Op) -> Option<Tensor> {
    match ir.name(op) {
        "tfl.dequantize" => ir.const_tensor(ir.operand(op, 0)?)?.cast(DType::F32).ok(),
        "tfl.pseudo_qconst" => {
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
    let rounded =
        tfmill_nn::map(Function::Snap(scale as f32, Bounds(low, high)), &Floats::of(real)?);
    Some(Tensor::from_vec(real.shape(), rounded))
}

/// What a hybrid kernel makes of its input: each run has a grid of bytes that spans it.
pub fn snap_runs(input: &[f32], run: usize) -> Vec<f32> {
    let bytes = QuantType::storage(true, 8, false);
    let snap = |run: &[f32]| {
        let (min, max) = tfmill_nn::extremes(run);
        let (scale, zero_point) = bytes.grid_for(min.min(0.0).into(), max.max(0.0).into());
        let steps = Bounds((-128 - zero_point) as f32, (127 - zero_point) as f32);
        tfmill_nn::map(Function::Snap(scale as f32, steps), run)
    };
    input.chunks(run.max(1)).map(snap).collect::<Vec<_>>().concat()
}
