//! Internal to tfmill: branches and loops in the `tfl` dialect.

mod faults;
mod legalize;
mod outline;
mod reduce;
mod trim;

pub use faults::AVOID_FLOW_FAULTS;
pub use legalize::{LEGALIZE_CONTROL_FLOW, OPTIMIZE_FUNCTIONAL_OPS};
pub use outline::{OUTLINE_BRANCHES, OUTLINE_LOOPS};
pub use reduce::REDUCE_WHILE;
pub use trim::TRIM_FUNCTIONS;

use tfmill_ir::{Builder, OpState, Value, View};
use tfmill_rewrite::AnyPass;
use tfmill_tfl as tfl;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &AVOID_FLOW_FAULTS,
    &LEGALIZE_CONTROL_FLOW,
    &OPTIMIZE_FUNCTIONAL_OPS,
    &OUTLINE_BRANCHES,
    &OUTLINE_LOOPS,
    &REDUCE_WHILE,
    &TRIM_FUNCTIONS,
];

fn end_region(b: &mut Builder, values: &[Value]) {
    b.build(OpState::of(tfl::Yield::NAME, values).results(&[]));
}
