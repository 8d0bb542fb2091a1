//! StableHLO's ops hold their bodies themselves, where a file has subgraphs for them.

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Name, View};
use tfmill_tfl as tfl;

use super::Callee;

/// Deeper regions stay calls.
const MAX_NESTING: usize = 32;

/// Moves each function that only one region of a StableHLO op calls into that region.
pub fn absorb_subgraphs(ir: &mut Ir, functions: &[Callee]) {
    let mut callers: FxHashMap<Name, Vec<_>> = FxHashMap::default();
    for (user, name) in functions.iter().flat_map(|function| ir.symbol_uses(function.op)) {
        callers.entry(name).or_default().push(user);
    }
    let initializers = ir.find_all(ir.module(), tfl::CallOnce::NAME).into_iter();
    for name in initializers.filter_map(|op| ir.str_attr(op, "session_init_function")) {
        callers.remove(name);
    }
    // Writers put a body after the subgraph of its op. Any other order could be a cycle.
    let is_later = |ir: &Ir, function, call| {
        ir.enclosing_function(call).is_some_and(|caller| ir.is_before(caller, function))
    };
    for &Callee { op: function, name } in functions {
        if let Some(&[call]) = callers.get(name).map(Vec::as_slice)
            && let Some(body) = ir.body(function).filter(|_| !ir.is_public(function))
            && ir.is(call, "func.call")
            && ir.parent(call).is_some_and(|owner| ir.dialect_name(owner) == "stablehlo")
            && ir.operand_types(call) == ir.signature(function).0
            && ir.ancestors(call).count() < MAX_NESTING
            && is_later(ir, function, call)
        {
            let operands = ir.operands(call).to_vec();
            let results = ir.inline_block(body, &operands, call);
            ir.replace(call, &results);
            ir.erase(function);
        }
    }
}
