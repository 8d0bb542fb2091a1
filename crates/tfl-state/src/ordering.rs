//! Making sure that effects happen when they should, and to the right tensor.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Block, Builder, Effect, Ir, Mapping, Op, OpState, Traits, Value, View};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type::is_resource;
use tfmill_tf::saved_model::{initializers, is_exported};
use tfmill_tfl::{self as tfl, Spec, build};

pub static INSERT_CALL_ONCE: Pass = Pass::on_module(
    "tfl-insert-call-once-op",
    "Makes each entry point run the model's initializers, the first time",
    |ir, module, _| {
        let initializers = initializers(ir, module);
        let names = initializers.iter().filter_map(|&function| ir.symbol_name(function));
        let names: Vec<String> = names.map(String::from).collect();
        let mut entries = ir.functions(module);
        entries.retain(|function| is_exported(ir, *function) && !initializers.contains(function));
        for body in entries.iter().filter_map(|&it| ir.body(it)).collect::<Vec<_>>() {
            let b = &mut Builder::at_start(ir, body);
            for name in &names {
                b.build(
                    OpState::new(tfl::CallOnce::NAME).attr("session_init_function", name.as_str()),
                );
            }
        }
        Ok(())
    },
);

pub static PIN_SIDE_EFFECTS: Pass = Pass::on_functions(
    "tfl-pin-ops-with-side-effects",
    "Chains the ops that have effects with control tokens, so that no delegate reorders them",
    |ir, function, _| {
        let mut pinned = ir.descendants(function);
        pinned.retain(|&op| must_keep_place(ir, op));
        let mut last_tokens: FxHashMap<Option<Block>, Value> = FxHashMap::default();
        for op in pinned {
            let node = build::control_node(ir, op);
            let token = ir.results(node).last().copied();
            let earlier = token.and_then(|token| last_tokens.insert(ir.block(node), token));
            earlier.into_iter().for_each(|earlier| ir.add_operand(node, earlier));
        }
        Ok(())
    },
);

fn must_keep_place(ir: &Ir, op: Op) -> bool {
    let mut values = ir.operands(op).iter().chain(ir.results(op));
    let runs_subgraph =
        matches!(ir.name(op), "tf.If" | tfl::If::NAME | tfl::While::NAME | tfl::CallOnce::NAME);
    let is_wrapper = |op| matches!(ir.name(op), tfl::ControlNode::NAME | tfl::CustomTf::NAME);
    let is_operator = !ir.has(op, Traits::TERMINATOR)
        && ir.next(op).is_some()
        // A call is inlined before export, and a control node holds just one op.
        && ir.def(op).callee.is_none()
        && ir.dialect_name(op) != "tf_executor"
        && !ir.is(op, tfl::ControlNode::NAME)
        && !ir.parent(op).is_some_and(is_wrapper);
    is_operator && (runs_subgraph || values.any(|&value| is_resource(ir.ty(value))))
}

pub static SPLIT_MERGED_OPERANDS: Pass = Pass::on_functions(
    "tfl-split-merged-operands",
    "Gives each operand that a kernel overwrites with its state a tensor of its own",
    |ir, function, _| {
        let mut taken = FxHashSet::default();
        for op in ir.descendants(function) {
            for &at in Spec::of(ir, op).map_or(&[][..], |spec| spec.state) {
                let Some(shared) = ir.operand(op, at).filter(|&value| !taken.insert(value)) else {
                    continue;
                };
                let Some(own) = copy(&mut Builder::before(ir, op), shared) else {
                    return Err(ir.error(op, "shares a state that is not a constant with another"));
                };
                ir.set_operand(op, at, own);
            }
        }
        Ok(())
    },
);

/// A copy of a constant, which may be stored in a narrower type.
fn copy(b: &mut Builder, value: Value) -> Option<Value> {
    let op = b.defining_op(value).filter(|&op| b.effect(op) == Effect::None)?;
    let stored = b.operand(op, 0).filter(|_| b.is(op, tfl::Dequantize::NAME));
    let mut mapping = Mapping::default();
    if let Some(source) = stored.and_then(|stored| b.defining_op(stored)) {
        b.insert_copy(source, &mut mapping);
    }
    b.insert_copy(op, &mut mapping);
    Some(mapping.get(value))
}
