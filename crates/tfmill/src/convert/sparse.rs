//! Telling what `--sparse` has done.

use super::{Plan, Summary};
use tfmill_ir::{Ir, View};
use tfmill_tfl::Densify;

pub(super) fn account(ir: &Ir, plan: &Plan, summary: &mut Summary) {
    summary.notes.extend(plan.sparse.then(
        || match ir.find_all(ir.module(), Densify::NAME).len() {
            0 => {
                "--sparse found no weights of 8 bits or more with enough zeros to gain by it".into()
            }
            1 => "stored sparsely: the weights of 1 layer".into(),
            count => format!("stored sparsely: the weights of {count} layers"),
        },
    ));
}
