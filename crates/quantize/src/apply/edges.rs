//! Where values enter and leave the ops that compute: a model's ends, variables and loop values.

use super::Applier;
use crate::boundary;
use crate::carriers::Carrier;
use crate::groups::Groups;
use crate::ranges::spanning;
use crate::roles::{is_real, real_operands, role};
use rustc_hash::FxHashMap;
use tfmill_ir::{Op, Value};

/// An operand that stores a value or returns it, as integers of some width.
pub struct Inlet {
    op: Op,
    index: usize,
    bits: u32,
}

impl Applier<'_> {
    /// States the types of the values that enter. Gives the operands by which values leave, which
    /// get theirs once all ops have. `bits` is the width of integer ends.
    pub(super) fn state_outlets(&mut self, bits: u32) -> Vec<Inlet> {
        let (mut outlets, mut inlets) = (Vec::new(), Vec::new());
        for (carrier, bits) in self.carriers() {
            outlets.extend(carrier.outlets.into_iter().map(|outlet| (outlet, bits)));
            inlets.extend(carrier.inlets.into_iter().map(|(op, index)| Inlet { op, index, bits }));
        }
        for function in boundary::entries(self.ir) {
            let scheme = &self.plan.scheme;
            if scheme.has_integer_inputs {
                outlets.extend(self.ir.function_args(function).iter().map(|&input| (input, bits)));
            }
            if let Some(op) =
                self.ir.function_return(function).filter(|_| scheme.has_integer_outputs)
            {
                let outputs = real_operands(self.ir, op).into_iter();
                inlets.extend(outputs.map(|(index, _)| Inlet { op, index, bits }));
            }
        }
        for (value, bits) in outlets {
            if let Some(quant) = self.grid(value, bits).filter(|_| is_real(self.ir, value)) {
                self.give(value, &quant);
            }
        }
        inlets
    }

    /// Gives an inlet its integers.
    pub(super) fn hand_over(&mut self, Inlet { op, index, bits }: Inlet) -> Option<()> {
        let (value, is_return) = (self.ir.operand(op, index)?, self.ir.is(op, "func.return"));
        let quant = match self.ir.const_tensor(value) {
            Some(constant) if is_return => {
                let range = *constant.extremes(None).ok()?.first()?;
                spanning(range, bits, false).or_else(|| spanning((-1.0, 1.0), bits, false))?
            }
            // What holds a constant rounds it by itself.
            Some(_) => return None,
            None => self.given(value, bits).cloned().or_else(|| self.grid(value, bits))?,
        };
        let rounded = self.take(value, &quant);
        self.ir.set_operand(op, index, rounded);
        Some(())
    }

    /// Each variable and loop value, with the width of the widest integer op that it meets.
    fn carriers(&self) -> Vec<(Carrier, u32)> {
        let (ir, carriers, mut groups) = (&*self.ir, Carrier::all(self.ir), Groups::default());
        let is_computed = |value: &Value| ir.constant_attr(*value).is_none();
        carriers.iter().for_each(|carrier| groups.join(carrier.members(ir).filter(is_computed)));
        let mut widths = FxHashMap::default();
        for value in carriers.iter().flat_map(|carrier| carrier.members(ir)).filter(is_computed) {
            let around = ir.users(value).chain(ir.defining_op(value));
            let bits =
                around.filter(|&op| role(ir, op).is_some()).filter_map(|op| self.plan.bits(op));
            let widest = widths.entry(groups.root(value)).or_insert(None);
            *widest = bits.max().max(*widest);
        }
        let with_width = |carrier: Carrier| {
            let widest = widths.get(&groups.root(*carrier.outlets.first()?))?;
            Some((carrier, widest.or(self.plan.scheme.base().bits())?))
        };
        carriers.into_iter().filter_map(with_width).collect()
    }
}
