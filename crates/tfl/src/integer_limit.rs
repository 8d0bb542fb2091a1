//! What integer kernels demand, as data, and the questions that the data answers.
//!
//! An op within its limits is right for every code of its operands on XNNPACK, on the builtin
//! kernels and on the reference ones, and does not abort TFLite Micro. A result out of range must
//! saturate: one that wraps around is wrong. `docs/integer-kernels.md` has the reason for each
//! figure, and `zoo kernels` holds them against the real kernels.

mod formula;
mod grids;
pub(crate) mod rules;
mod site;

use std::ops::RangeInclusive;

use tfmill_ir::{Ir, Op, QuantType, Result, Type, ensure};

use crate::element::{Elements, QI8, QI16};
use crate::{Role, Spec, fixed_type};
pub use formula::Formula;
pub use site::Site;

/// Every range includes its lower end, and not its upper one.
pub enum IntegerLimit {
    /// Limits for an input of these elements. With `F32` they are those of the hybrid kernel.
    For(Elements, &'static [IntegerLimit]),
    /// The range of the largest scale among the operands, times `beta` if the op has one.
    Scale(f64, f64),
    /// The range of the factor that takes the kernel's integers onto the grid of the result.
    Gain(Formula, f64, f64),
    /// No result lies this many steps from zero before it is clamped.
    Reach(Formula, f64),
    /// The kernel's integers fit in this many bits.
    Accumulates(Formula, i32),
    /// The result's scale lies in a range that the function finds.
    ResultScale(fn(&Site) -> Option<(f64, f64)>),
    /// The result may have another width than the operands.
    Converts,
    Demands(fn(&Site) -> Result),
}

/// Two to the power of `exponent`.
pub const fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// XNNPACK takes no other scale than a normal float.
const NORMAL: (f64, f64) = (f32::MIN_POSITIVE as f64, f32::MAX as f64);

/// The scales that are advised keep this far from a limit, since a file rounds them.
const MARGIN: f64 = 1.001;

fn limits(ir: &Ir, op: Op, input: Elements) -> Vec<&'static IntegerLimit> {
    let own = Spec::of(ir, op).map_or(&[][..], |spec| spec.integer_limits);
    let applying = |limit: &'static IntegerLimit| match limit {
        IntegerLimit::For(elements, limits) if elements & input != 0 => *limits,
        _ => std::slice::from_ref(limit),
    };
    own.iter().flat_map(applying).collect()
}

impl IntegerLimit {
    /// The range that this limit leaves for the scale of the result.
    fn result_scale(&self, site: &Site) -> Option<(f64, f64)> {
        let ranges: Vec<_> = match *self {
            Self::Gain(formula, least, most) => {
                formula.terms(site)?.iter().map(|it| (it.unit / most, it.unit / least)).collect()
            }
            Self::Reach(formula, most) => {
                formula.terms(site)?.iter().map(|it| (it.unit * it.most / most, NORMAL.1)).collect()
            }
            Self::ResultScale(range) => return range(site),
            _ => return None,
        };
        ranges.into_iter().reduce(intersection)
    }

    fn check(&self, site: &Site) -> Result {
        match *self {
            Self::Scale(least, most) => {
                let beta = beta(site.ir, site.op);
                let (scale, least, most) = (site.largest_scale(), least / beta, most / beta);
                ensure!(
                    (least..most).contains(&scale),
                    "takes a scale from {least:.2e} to below {most:.2e}, not {scale:.2e}"
                );
            }
            Self::Accumulates(formula, bits) => formula.fits(site, bits)?,
            Self::Demands(demand) => demand(site)?,
            _ => within(self.result_scale(site), site)?,
        }
        Ok(())
    }
}

fn intersection(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.max(b.0), a.1.min(b.1))
}

fn beta(ir: &Ir, op: Op) -> f64 {
    ir.get(op, "beta").unwrap_or(1.0)
}

fn within(range: Option<(f64, f64)>, site: &Site) -> Result {
    let Some(((least, most), scale)) = range.zip(site.result_scale()) else { return Ok(()) };
    ensure!(
        scale > least,
        "cannot give a result as fine as the scale {scale:.2e}: it needs one above {least:.2e}"
    );
    ensure!(
        scale <= most,
        "cannot give a result as coarse as the scale {scale:.2e}: it needs one up to {most:.2e}"
    );
    Ok(())
}

/// Checks that every kernel computes `op` rightly with the quantized types that it has. An op with
/// no quantized operand or result passes. What depends on a size that is open is not judged.
pub fn check_integer_limits(ir: &Ir, op: Op) -> Result {
    let (operands, results) = (ir.operand_types(op), ir.result_types(op));
    let is_quantized = operands.iter().chain(&results).any(|ty| ty.quant().is_some());
    if !is_quantized || Spec::of(ir, op).is_none_or(|spec| spec.builtin.is_none()) {
        return Ok(());
    }
    let by_types = Site { ir, op, operands: &operands, results: &results, reads_weights: false };
    let limits = limits(ir, op, by_types.input_elements());
    let converts = limits.iter().any(|limit| matches!(limit, IntegerLimit::Converts));
    // Reading weights takes time, and only ever shows that there is more room than their type has.
    let check = |limit: &&IntegerLimit| {
        limit.check(&by_types).or_else(|_| limit.check(&Site { reads_weights: true, ..by_types }))
    };
    grids::check(&by_types, converts)
        .and_then(|()| within(rules::activation_in_steps(&by_types), &by_types))
        .and_then(|()| limits.iter().try_for_each(check))
        .map_err(|fault| fault.or_at(ir, op))
}

fn activations(bits: u32) -> Elements {
    if bits == 16 { QI16 } else { QI8 }
}

/// The scales that the result of `op`, which is still in float, may have in `bits` bits if its
/// operands get these types, one for each. The type of a bias does not matter.
pub fn result_scales(ir: &Ir, op: Op, operands: &[Type], bits: u32) -> RangeInclusive<f64> {
    let site = Site { ir, op, operands, results: &[], reads_weights: false };
    let ranges = limits(ir, op, site.input_elements()).into_iter().map(|it| it.result_scale(&site));
    let ranges = ranges.chain([rules::activation_in_steps(&site)]).flatten();
    let (least, most) = ranges.fold(NORMAL, intersection);
    let given: Vec<f64> = match Role::of(ir, op) {
        Some(Role::Fixed(grid)) => {
            let fixed = fixed_type(grid, &QuantType::storage(true, bits, false));
            fixed.grids().iter().map(|grid| grid.0).collect()
        }
        Some(Role::Picks | Role::Blends) => {
            operands.iter().filter_map(|ty| Some(ty.quant()?.grids().first()?.0)).collect()
        }
        _ => Vec::new(),
    };
    let advised = (least * MARGIN, most / MARGIN);
    let (least, most) = given.into_iter().map(|it| (it, it)).fold(advised, intersection);
    least..=most
}

/// The scales that an operand of `op` may have in `bits` bits, whatever the others have.
pub fn operand_scales(ir: &Ir, op: Op, index: usize, bits: u32) -> RangeInclusive<f64> {
    // The least scale is that of the largest, so a constant may be finer than what it meets.
    let is_constant = |at| ir.operand(op, at).is_some_and(|it| site::numbers(ir, it).is_some());
    let may_be_finer = is_constant(index) && !(0..ir.operands(op).len()).all(is_constant);
    let range = |limit: &IntegerLimit| match *limit {
        IntegerLimit::Scale(least, most) => {
            Some((if may_be_finer { 0.0 } else { least / beta(ir, op) }, most / beta(ir, op)))
        }
        _ => None,
    };
    let ranges = limits(ir, op, activations(bits)).into_iter().filter_map(range);
    let (least, most) = ranges.fold(NORMAL, intersection);
    least * MARGIN..=most / MARGIN
}
