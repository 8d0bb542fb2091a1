//! Internal to tfmill: brings control flow, state and composite functions to LiteRT, and decides
//! what becomes of the ops that have no builtin.

pub mod composite;
pub mod control;
pub mod escape;
mod lists;
pub mod state;
mod wiring;

pub use lists::LOWER_TENSOR_LISTS;

use tfmill_ir::Ir;
use tfmill_rewrite::Pass;

/// Whether the module holds variables, tensor lists, tensor arrays or lookup tables.
pub fn has_containers(ir: &Ir) -> bool {
    let opens_resource = |op| matches!(ir.name(op), "tf.VarHandleOp" | "tf.HashTableV2");
    ir.descendants(ir.module()).into_iter().any(opens_resource) || lists::has_lists(ir, ir.module())
}

/// Every pass of this crate.
pub static PASSES: &[&Pass] = &[
    &LOWER_TENSOR_LISTS,
    &composite::LEGALIZE_DETECTORS,
    &composite::PREPARE_COMPOSITES,
    &control::LEGALIZE_CONTROL_FLOW,
    &control::OPTIMIZE_FUNCTIONAL_OPS,
    &control::OUTLINE_BRANCHES,
    &control::OUTLINE_LOOPS,
    &control::REDUCE_WHILE,
    &escape::LEGALIZE_LEFTOVERS,
    &escape::RAISE_CUSTOM_OPS,
    &state::ANALYZE_VARIABLES,
    &state::EMBED_VOCABULARIES,
    &state::INSERT_CALL_ONCE,
    &state::LEGALIZE_TABLES,
    &state::LEGALIZE_VARIABLES,
    &state::LOWER_TABLES,
    &state::PIN_SIDE_EFFECTS,
    &state::SPLIT_MERGED_OPERANDS,
];
