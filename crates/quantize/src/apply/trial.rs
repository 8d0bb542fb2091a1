//! Holding an op with its chosen grids against its kernel.

use super::{Applier, Obstacle};
use crate::fuse::on_trial;
use crate::roles::{is_real, real_results};
use crate::round_trip::source;
use tfmill_ir::{DYNAMIC, Op, QuantType, Value};
use tfmill_tfl::{check_integer_limits, check_runtime};

impl Applier<'_> {
    /// Whether a float lies so many steps out that QUANTIZE may give the wrong end of the grid for
    /// it. That happens where a grid leaves out what its user cannot tell apart.
    pub(super) fn overflows(&self, value: Value, quant: &QuantType) -> bool {
        const MOST_STEPS: f64 = (1u32 << 30) as f64;
        let is_float = source(self.ir, value).is_none() && !self.tamed.contains(&value);
        let seen = self.statistics.of(self.original(value)).filter(|_| is_float);
        seen.zip(quant.grids().first()).is_some_and(|(seen, (scale, _))| {
            let (min, max) = seen.histogram.extremes();
            f64::from(max.max(-min)) > MOST_STEPS * scale
        })
    }

    /// Holds `op`, whose operands were `unrounded` before, against its kernel.
    pub(super) fn try_kernel(
        &mut self,
        op: Op,
        unrounded: &[Value],
        results: &[QuantType],
    ) -> Result<(), Obstacle> {
        let sizes: Vec<_> = unrounded.iter().map(|&value| self.sizes_to_expect(value)).collect();
        let ir = &mut *self.ir;
        let stored =
            |&value: &Value| if is_real(ir, value) { source(ir, value) } else { Some(value) };
        let operands: Option<Vec<_>> = ir.operands(op).iter().map(stored).collect();
        let operands = operands.ok_or(Obstacle::NoRange)?;
        let typed =
            |(result, quant): (Value, &QuantType)| ir.ty(result).with_element(quant.clone().ty());
        let types: Vec<_> = real_results(ir, op).into_iter().zip(results).map(typed).collect();
        on_trial(ir, op, &operands, &types, check_runtime).map_err(|_| Obstacle::NoKernel)?;
        let open = ir.types(&operands);
        for ((&operand, ty), sizes) in operands.iter().zip(&open).zip(sizes) {
            ir.set_type(operand, sizes.map_or(*ty, |sizes| ty.with_shape(&sizes)));
        }
        let verdict = on_trial(ir, op, &operands, &types, check_integer_limits);
        operands.iter().zip(open).for_each(|(&operand, ty)| ir.set_type(operand, ty));
        verdict.map_err(|fault| Obstacle::Limit(limit_in_words(&fault)))
    }

    /// Accumulators must hold the sums along open axes too, for inputs larger than any sample.
    fn sizes_to_expect(&self, value: Value) -> Option<Vec<i64>> {
        const HEADROOM: i64 = 4;
        let declared = self.ir.shape(value).filter(|sizes| sizes.contains(&DYNAMIC))?;
        let seen = &self.statistics.of(self.original(value))?.sizes;
        let size = |(&own, &seen): (&i64, &usize)| {
            if own == DYNAMIC { HEADROOM * seen as i64 } else { own }
        };
        (declared.len() == seen.len()).then(|| declared.iter().zip(seen).map(size).collect())
    }
}

fn limit_in_words(fault: &tfmill_ir::Diagnostic) -> String {
    let complaint = fault.message.split_once("' op ").map_or(&*fault.message, |parts| parts.1);
    format!("its integer kernel {complaint}")
}
