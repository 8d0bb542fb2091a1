//! Watching the spots of a model while TensorFlow runs it: their ranges, or their very values.

mod aggregators;
mod dumps;
mod units;

pub use aggregators::{AGGREGATORS_TO_STATS, INSERT_AGGREGATORS};
pub use dumps::INSERT_DUMPS;
pub use units::{NAME_UNITS, Unit};

use crate::spot::is_quantizable;
use tfmill_ir::{Ir, Op};

/// The calls that are to be quantized, of either kind of composite function, with the attribute
/// that names the function.
fn marked_calls(ir: &Ir, module: Op) -> Vec<(Op, &'static str)> {
    let with_attr = |op: Op| {
        let attr =
            ["f", "_entry_function"].into_iter().find(|attr| ir.resolve(op, attr).is_some())?;
        (is_quantizable(ir, op) && ir.results(op).len() == 1).then_some((op, attr))
    };
    ir.descendants(module).into_iter().filter_map(with_attr).collect()
}

/// What a call's function was called when it was lifted.
fn spot_name(ir: &Ir, call: Op, attr: &str) -> String {
    let current = || ir.attr(call, attr)?.as_symbol();
    ir.str_attr(call, "_original_entry_function").or_else(current).unwrap_or_default().into()
}
