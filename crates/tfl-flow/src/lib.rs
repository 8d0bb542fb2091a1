//! Internal to tfmill: brings control flow, state and composite functions to LiteRT, and decides
//! what becomes of the ops that have no builtin.

pub mod composite;
pub mod control;
pub mod escape;
mod lists;
pub mod state;
mod suppression;
mod wiring;

pub use lists::LOWER_TENSOR_LISTS;
pub use suppression::LOWER_SUPPRESSION;

use tfmill_ir::Ir;
use tfmill_rewrite::Pass;

/// Whether the module holds variables, lists, tables or a suppression, which need passes
/// of their own before the stateless ops are legalized.
pub fn needs_lowering(ir: &Ir) -> bool {
    let names = ["tf.VarHandleOp", "tf.HashTableV2"];
    ir.descendants(ir.module())
        .into_iter()
        .any(|op| names.contains(&ir.name(op)) || suppression::is_suppression(ir, op))
        || lists::has_lists(ir, ir.module())
}

/// Every pass of this crate.
pub static PASSES: &[&Pass] = &[
    &LOWER_SUPPRESSION,
    &LOWER_TENSOR_LISTS,
    &composite::LEGALIZE_DETECTORS,
    &composite::LEGALIZE_STABLEHLO_COMPOSITES,
    &composite::PREPARE_COMPOSITES,
    &control::AVOID_FLOW_FAULTS,
    &control::LEGALIZE_CONTROL_FLOW,
    &control::OPTIMIZE_FUNCTIONAL_OPS,
    &control::OUTLINE_BRANCHES,
    &control::OUTLINE_LOOPS,
    &control::REDUCE_WHILE,
    &control::TRIM_FUNCTIONS,
    &escape::GROUP_FLEX_OPS,
    &escape::LEGALIZE_LEFTOVERS,
    &escape::LIFT_FLEX_OPS,
    &escape::RAISE_CUSTOM_OPS,
    &lists::LEGALIZE_TENSOR_LISTS,
    &state::ANALYZE_VARIABLES,
    &state::EMBED_VOCABULARIES,
    &state::INSERT_CALL_ONCE,
    &state::LEGALIZE_TABLES,
    &state::LEGALIZE_VARIABLES,
    &state::LOWER_TABLES,
    &state::PIN_SIDE_EFFECTS,
    &state::SPLIT_MERGED_OPERANDS,
    &state::UNFREEZE_GLOBAL_TENSORS,
];
