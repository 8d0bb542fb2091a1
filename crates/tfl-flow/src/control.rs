//! Branches and loops in the `tfl` dialect.

mod legalize;
mod outline;
mod reduce;

pub use legalize::{LEGALIZE_CONTROL_FLOW, OPTIMIZE_FUNCTIONAL_OPS};
pub use outline::{OUTLINE_BRANCHES, OUTLINE_LOOPS};
pub use reduce::REDUCE_WHILE;

use tfmill_ir::{Builder, OpState, Value};

fn end_region(b: &mut Builder, values: &[Value]) {
    b.build(OpState::of("tfl.yield", values).results(&[]));
}
