//! Which functions have no effects, or only those of some kind, and what follows for their callers.

use rustc_hash::FxHashSet;
use tfmill_ir::{Effect, Ir, Op, Position, Traits};
use tfmill_rewrite::Pass;
use tfmill_tf::saved_model::initializers;
use tfmill_tf_flow::calls::{CallOrder, CallSite, mentioned_functions};
use tfmill_tf_flow::support::resources;

pub(crate) static MARK_STATELESS: Pass = Pass::on_module(
    "tfrt-optimize-tf-control-flow-side-effect",
    "Marks as stateless the branches and loops that at most read what never changes once loaded",
    |ir, module, _| {
        let loading = initializers(ir, module);
        let mut serving = ir.functions(module);
        serving.retain(|function| ir.is_public(*function) && !loading.contains(function));
        let mut served =
            ir.reachable_symbols(&serving).into_iter().flat_map(|it| ir.descendants(it));
        let is_frozen = !served.any(|op| {
            own_effect(ir, op) == Effect::Write && !resources(ir, ir.operands(op)).is_empty()
        });
        let pure = Limited::to(ir, module, |_| false);
        let reading = Limited::to(ir, module, |op| is_frozen && ir.effect(op) == Effect::Read);
        let loading = ir.reachable_symbols(&loading);
        for function in ir.functions(module) {
            let harmless = if loading.contains(&function) { &pure } else { &reading };
            for op in ir.descendants(function) {
                if ir.attr(op, "is_stateless").is_some() && harmless.covers(ir, op) {
                    ir.set_attr(op, "is_stateless", true);
                }
            }
        }
        Ok(())
    },
);

pub(crate) static DELAY_ASSERTS: Pass = Pass::on_module(
    "tfrt-reorder-tf-assert",
    "Moves assertions past the reads that follow them, so that those need not wait",
    |ir, module, _| {
        let asserting = Limited::to(ir, module, |op| ir.is(op, "tf.Assert"));
        for function in ir.functions(module) {
            let mut delayed = Vec::new();
            for op in ir.children(function).collect::<Vec<_>>() {
                if ir.is(op, "tf.Assert") || (ir.is_unused(op) && asserting.covers(ir, op)) {
                    delayed.push(op);
                } else if ir.next(op).is_none() || ir.effect(op) == Effect::Write {
                    // A failed assertion must still keep a write from happening.
                    delayed.drain(..).for_each(|check| ir.place(check, Position::Before(op)));
                }
            }
        }
        Ok(())
    },
);

/// What `op` does by itself, apart from its regions and the functions that it calls.
fn own_effect(ir: &Ir, op: Op) -> Effect {
    let only_delegates = ir.has(op, Traits::TERMINATOR.and(Traits::RECURSIVE_EFFECTS))
        || CallSite::of(ir, op).is_some();
    if only_delegates { Effect::None } else { ir.effect(op) }
}

/// The functions whose effects, with those of all that they call, are of some kind.
pub struct Limited(FxHashSet<Op>);

impl Limited {
    fn to(ir: &Ir, module: Op, allows: impl Fn(Op) -> bool) -> Limited {
        let mut found = FxHashSet::default();
        for function in CallOrder::of(ir, module).callees_first {
            let is_allowed = |op| own_effect(ir, op) == Effect::None || allows(op);
            if ir.body(function).is_some()
                && ir.descendants(function).into_iter().all(is_allowed)
                && mentioned_functions(ir, function).iter().all(|callee| found.contains(callee))
            {
                found.insert(function);
            }
        }
        Limited(found)
    }

    /// The functions whose only effects are those of [`follows_flow`].
    pub fn to_tensor_arrays(ir: &Ir, module: Op) -> Limited {
        Limited::to(ir, module, |op| follows_flow(ir, op))
    }

    pub fn contains(&self, function: Op) -> bool {
        self.0.contains(&function)
    }

    /// Whether `op` is a call, a branch or a loop of such functions.
    pub(crate) fn covers(&self, ir: &Ir, op: Op) -> bool {
        CallSite::of(ir, op).is_some_and(|site| site.functions.iter().all(|&it| self.contains(it)))
    }
}

pub(crate) const CLOSE_ARRAY: &str = "tf.TensorArrayCloseV3";

/// The ops of a tensor array hand a *flow* value on, which orders them without a chain.
pub(crate) fn follows_flow(ir: &Ir, op: Op) -> bool {
    let name = ir.name(op);
    name.starts_with("tf.TensorArray") && name.ends_with("V3") && name != CLOSE_ARRAY
}
