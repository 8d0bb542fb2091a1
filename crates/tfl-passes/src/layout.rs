//! `tfl-layout`: removes transposes by letting the ops between them work in another order of axes.
//!
//! A model written for channels first has a pair of transposes around every convolution. Moving
//! them one op at a time gets stuck at each fork, so this pass decides for many ops at once:
//!
//! 1. A value and all of its transposes are one [`net`]. It needs an op for each order that its
//!    readers want and its producer does not give.
//! 2. Each such mismatch is a seed: one side is offered the order of the other. An op that can take
//!    the offer, by what it says of its [`tfmill_tfl::Axes`], has a [`turn`]. That offers an order to
//!    its neighbours, and so the offer spreads over a [`region`].
//! 3. A minimum [`cut`] tells which ops of the region had better turn. Those are edited in place,
//!    their [`constants`] are transposed lazily, and their nets get the transposes that they now need.
//!
//! The number of ops never rises, nor that of transposes. Among layouts with as many, the pass
//! prefers the one that moves the fewest elements and hides the least from fusion. An op weighs each
//! offer once in a sweep and only a few in all, which keeps the time near to linear.

mod constants;
mod cut;
mod net;
mod order;
mod region;
mod regrouping;
mod turn;

use tfmill_ir::{Ir, Op, Result, Value};
use tfmill_rewrite::{Greedy, Pass, Run};

use net::{Net, moved};
use region::Search;

pub static LAYOUT: Pass = Pass::on_functions(
    "tfl-layout",
    "Removes transposes, by choosing the order of axes for whole regions of a graph",
    lay_out,
);

pub static PUSH_TRANSPOSE: Pass = Pass::on_functions(
    "tfl-push-transpose-through-ewise",
    "TensorFlow's name for tfl-layout",
    lay_out,
);

/// A region that turns may give an earlier one a reason to. This bounds how often that is followed up.
const MOST_SWEEPS: usize = 6;

fn lay_out(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    if moved_values(ir, function).is_empty() {
        return Ok(());
    }
    // A dead reader would count, and an order of axes may have yet to be folded.
    Greedy::new(&[]).run(ir, function)?;
    for _ in 0..MOST_SWEEPS {
        if !sweep(ir, function) {
            break;
        }
    }
    Greedy::new(&[]).run(ir, function)
}

/// The values that are transposed, and are not transposes themselves.
fn moved_values(ir: &Ir, function: Op) -> Vec<Value> {
    let mut seen = rustc_hash::FxHashSet::default();
    let sources = ir.descendants(function).into_iter().filter_map(|op| Some(moved(ir, op)?.0));
    let is_root = |&value: &Value| ir.defining_op(value).is_none_or(|op| moved(ir, op).is_none());
    sources.filter(|value| is_root(value) && seen.insert(*value)).collect()
}

/// Tries every seed, first to last. Returns whether anything changed.
fn sweep(ir: &mut Ir, function: Op) -> bool {
    let mut search = Search::new(ir, function);
    let mut has_changed = false;
    for value in moved_values(ir, function) {
        // A reshape may have come to move only axes of size 1, and been replaced.
        if ir.defining_op(value).is_some_and(|op| ir.is_erased(op)) {
            continue;
        }
        let net = Net::of(ir, value);
        if net.has_spare_moves() {
            net.rewire(ir, |_| None);
            has_changed = true;
        }
        has_changed |= search.improve_around(ir, value);
    }
    has_changed
}
