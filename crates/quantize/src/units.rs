//! Giving channels of unlike units one range, so that one grid serves them all. A product and a sum
//! in float then restore the units.

use crate::keep_float::is_kept;
use crate::ranges::Range;
use crate::weights::hazards::{has_faint_columns, holds_whole_numbers};
use crate::weights::is_large;
use tfmill_ir::{Ir, Op, Tensor, Value, View, require};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::{Activation, Add, Gather, Mul};

pub static EVEN_OUT_TABLES: Pass = Pass::on_functions(
    "tfl-even-out-tables",
    "Gives the columns of a table one range where some would be rounded away",
    |ir, function, _| {
        for op in ir.find_all(function, Gather::NAME) {
            even_out_table(ir, op);
        }
        erase_dead_ops(ir, function);
        Ok(())
    },
);

/// What takes each channel from its own range to that from -1 to 1.
pub struct Units {
    pub halves: Tensor,
    pub middles: Tensor,
}

impl Units {
    pub fn of(channels: &[Range]) -> Units {
        // A channel that never varies may have any factor but zero.
        let half = |&(min, max): &Range| {
            Some((max - min) / 2.0).filter(|it| it.is_normal()).unwrap_or(1.0)
        };
        Units {
            halves: Tensor::vector(channels.iter().map(half).collect()),
            middles: Tensor::vector(channels.iter().map(|(min, max)| (min + max) / 2.0).collect()),
        }
    }

    /// For numbers with the channels along their last axis.
    pub fn remove(&self, numbers: &Tensor) -> Option<Tensor> {
        numbers.zip(BinaryOp::Sub, &self.middles).ok()?.zip(BinaryOp::Div, &self.halves).ok()
    }

    /// Gives the users of `value` their units back. The second of the two ops makes what they take.
    pub fn restore(&self, ir: &mut Ir, value: Value) -> Option<[Op; 2]> {
        let (ty, mut made) = (ir.ty(value), [value; 2]);
        ir.intercept(value, |b| {
            let (rhs, fused_activation_function) =
                (b.constant(self.halves.clone()), Activation::None);
            let lhs = b.emit_as(ty, Mul { lhs: value, rhs, fused_activation_function });
            let rhs = b.constant(self.middles.clone());
            made = [lhs, b.emit_as(ty, Add { lhs, rhs, fused_activation_function })];
            made[1]
        });
        Some([ir.defining_op(made[0])?, ir.defining_op(made[1])?])
    }
}

/// A table has one scale, and what tells its rows apart is the spread within each column.
fn even_out_table(ir: &mut Ir, op: Op) -> Option<()> {
    let table = ir.view::<Gather>(op)?.params;
    let numbers = ir.const_tensor(table).filter(is_large)?;
    let takes_rows = |user: Op| {
        ir.view(user).is_some_and(|it: Gather| (it.axis, it.batch_dims) == (0, 0))
            && !is_kept(ir, user)
    };
    // Each table is looked at once, by the first of its users.
    require!(ir.users(table).next() == Some(op) && ir.users(table).all(takes_rows));
    require!(!holds_whole_numbers(&numbers));
    require!(has_faint_columns(&numbers, |min, max| max - min));
    let columns = numbers.extremes(Some(1)).ok()?;
    require!(columns.iter().all(|(min, max)| (max - min).is_finite()));
    let units = Units::of(&columns);
    let even = ir.builder_after(table).constant(units.remove(&numbers)?);
    for lookup in ir.users(table).collect::<Vec<_>>() {
        ir.set_operand(lookup, 0, even);
        units.restore(ir, ir.result(lookup)?);
    }
    Some(())
}
