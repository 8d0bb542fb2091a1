//! Four-bit weights with a scale for each short run of a row.

use tfmill_ir::{DType, Ir, Op, Tensor};
use tfmill_tensor::{BinaryOp, f16};
use tfmill_tfl as tfl;

/// The shortest block that XNNPACK takes.
pub const BLOCK: usize = 32;

/// The builtin kernel takes no fewer.
const FEWEST_ROWS: i64 = 4;

pub fn suits(ir: &Ir, op: Op) -> bool {
    let sizes = ir.view(op).and_then(|dense: tfl::FullyConnected| ir.shape(dense.filter));
    matches!(sizes, Some(&[rows, depth]) if rows >= FEWEST_ROWS && depth % BLOCK as i64 == 0)
}

/// The integers, and the scales in half precision.
pub fn encode(weights: &Tensor) -> Option<(Tensor, Tensor)> {
    let &[rows, depth] = weights.shape() else { return None };
    let blocks = weights.reshape(&[weights.len() / BLOCK, BLOCK]).ok()?;
    // Half a step of clipping at either end costs no more than rounding does anywhere.
    let scale = |(min, max): (f32, f32)| {
        let scale = f16::from_f32((max / 7.5).max(min / -8.5).max(f16::MIN_POSITIVE.to_f32()));
        scale.is_finite().then_some(scale)
    };
    let scales: Option<Vec<f16>> = blocks.extremes(Some(0)).ok()?.into_iter().map(scale).collect();
    let scales = Tensor::from_vec(&[rows, depth / BLOCK], scales?);
    let divisors = scales.cast(DType::F32).ok()?.evaluated().reshape(&[scales.len(), 1]).ok()?;
    let integers = blocks.zip(BinaryOp::Div, &divisors).ok()?.round_to(DType::I4, (-8, 7)).ok()?;
    Some((integers.reshape(weights.shape()).ok()?, scales))
}
