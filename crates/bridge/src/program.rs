//! Programs as the text that a runtime compiles.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Attrs, Ir, Mapping, Name, Op, OpState, Position, Value};
use tfmill_text::{ParseOptions, PrintOptions};
use tfmill_tf_flow::calls::mentioned_functions;

/// An empty module that is in no block yet.
pub(crate) fn new_module(ir: &mut Ir, attrs: Attrs, like: Op) -> Op {
    let (region, _) = ir.new_body(&[]);
    let state = OpState::new("builtin.module").attrs(attrs).region(region).results(&[]);
    ir.create(state, ir.loc(like).clone())
}

/// The text of a module that holds `entry` under the name `name`, and all that it calls.
pub(crate) fn serialize(ir: &mut Ir, entry: Op, name: Name, attrs: Attrs) -> String {
    let module = new_module(ir, attrs, entry);
    let (mut pending, mut seen) = (vec![entry], FxHashSet::default());
    let mut copies = Vec::new();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            pending.extend(mentioned_functions(ir, function));
            let copy = ir.clone_op(function, &mut Mapping::default());
            ir.set_public(copy, function == entry);
            ir.body(module).into_iter().for_each(|body| ir.place(copy, Position::End(body)));
            copies.push(copy);
        }
    }
    if let Some(namesake) = ir.lookup(module, name).filter(|&other| other != copies[0]) {
        ir.rename_symbol(namesake, ir.unique_symbol_name(module, name));
    }
    ir.rename_symbol(copies[0], name);
    let text =
        tfmill_text::print(ir, module, PrintOptions { locations: true, ..PrintOptions::default() });
    ir.erase(module);
    text
}

/// FNV-1a, which is the same on every machine and in every release.
pub(crate) fn fingerprint(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// The function `name` of the module that `text` spells, in no block yet.
pub(crate) fn read_function(ir: &mut Ir, text: &[u8], name: &str) -> Option<Op> {
    let options = ParseOptions { file: "-", lines_before: 0, allow_unregistered: false };
    let source = tfmill_text::parse(text, ir.dialects(), options).ok()?;
    tfmill_ir::require!(tfmill_ir::verify(&source, source.module()).is_empty());
    copy(&source, source.lookup(source.module(), name)?, ir, &mut FxHashMap::default())
}

/// A copy in `ir` of an op of `source` whose regions each have one block.
fn copy(source: &Ir, op: Op, ir: &mut Ir, values: &mut FxHashMap<Value, Value>) -> Option<Op> {
    let operands = source.operands(op).iter().map(|value| values.get(value).copied());
    let mut state = OpState::of(source.name(op), &operands.collect::<Option<Vec<_>>>()?)
        .results(&source.result_types(op))
        .attrs(source.attrs(op).clone());
    for &region in source.regions(op) {
        let &[old] = source.blocks(region) else { return None };
        let (region, block) = ir.new_body(&source.types(source.args(old)));
        values.extend(source.args(old).iter().zip(ir.args(block)));
        for inner in source.ops(old) {
            let inner = copy(source, inner, ir, values)?;
            ir.place(inner, Position::End(block));
        }
        state = state.region(region);
    }
    let new = ir.create(state, source.loc(op).clone());
    values.extend(source.results(op).iter().zip(ir.results(new)));
    Some(new)
}
