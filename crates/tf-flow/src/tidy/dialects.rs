//! Bringing the ops of each dialect together, for compilers that take one dialect at a time.

use crate::analysis::{EffectOrder, ModuleAccesses};
use crate::calls::symbol;
use crate::control::outline_region;
use crate::support::needs;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use tfmill_ir::{Block, Builder, Ir, Name, Op, OpState, Position, Traits, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::saved_model::has_semantics;

pub static ORDER_BY_DIALECT: Pass = Pass::on_module(
    "tf-order-by-dialect",
    "Reorders ops so that those of one dialect follow each other, as values and effects allow",
    |ir, module, _| {
        let accesses = ModuleAccesses::of(ir, module);
        for function in ir.functions(module) {
            let order = match ir.flag(function, IGNORE_EFFECTS) {
                true => EffectOrder::default(),
                false => EffectOrder::of(ir, function, &accesses),
            };
            for op in ir.descendants(function).into_iter().chain([function]) {
                blocks(ir, op).into_iter().for_each(|block| sort(ir, block, &order));
            }
        }
        Ok(())
    },
);

pub static GROUP_BY_DIALECT: Pass = Pass::on_module(
    "tf-group-by-dialect",
    "Moves each run of ops of one dialect into a function that is marked with that dialect",
    |ir, module, _| {
        for function in ir.functions(module) {
            if !ir.attrs(function).contains("dialect") {
                group(ir, function, function, "glue");
            }
        }
        Ok(())
    },
);

/// TensorFlow's attribute for a function whose ops are ordered by their values alone.
const IGNORE_EFFECTS: &str = "ignore_side_effects_for_testing";

fn blocks(ir: &Ir, op: Op) -> Vec<Block> {
    ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect()
}

fn sort(ir: &mut Ir, block: Block, order: &EffectOrder) {
    let mut ops: Vec<Op> = ir.ops(block).collect();
    let Some(last) = ops.pop() else { return };
    let positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let mut waiting = vec![0usize; ops.len()];
    let mut followers = vec![Vec::new(); ops.len()];
    for (index, &op) in ops.iter().enumerate() {
        let producers = needs(ir, op).into_iter().filter_map(|value| ir.defining_op(value));
        let awaited = producers.chain(order.predecessors(op).iter().copied());
        for &earlier in awaited.filter_map(|op| positions.get(&op)).filter(|&&at| at < index) {
            waiting[index] += 1;
            followers[earlier].push(index);
        }
    }
    let mut ready: BTreeMap<Name, BTreeSet<usize>> = BTreeMap::new();
    for index in (0..ops.len()).filter(|&index| waiting[index] == 0) {
        ready.entry(ir.dialect_name(ops[index])).or_default().insert(index);
    }
    let mut dialect = "";
    let earliest = |ready: &BTreeMap<Name, BTreeSet<usize>>| {
        ready.values().filter_map(|set| set.first()).min().copied()
    };
    while let Some(next) =
        ready.get(dialect).and_then(|set| set.first().copied()).or_else(|| earliest(&ready))
    {
        dialect = ir.dialect_name(ops[next]);
        ready.entry(dialect).or_default().remove(&next);
        ir.place(ops[next], Position::Before(last));
        for &follower in &followers[next] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.entry(ir.dialect_name(ops[follower])).or_default().insert(follower);
            }
        }
    }
}

/// Outlines the runs inside `owner` whose dialect is not `native`.
fn group(ir: &mut Ir, function: Op, owner: Op, native: Name) {
    for block in blocks(ir, owner) {
        let mut ops: Vec<Op> =
            ir.ops(block).filter(|&op| !ir.has(op, Traits::TERMINATOR)).collect();
        // An op that its dialect does not define may be what ends the block.
        ops.retain(|&op| ir.next(op).is_some() || ir.has(owner, Traits::NO_TERMINATOR));
        let runs: Vec<&[Op]> =
            ops.chunk_by(|&a, &b| ir.dialect_name(a) == ir.dialect_name(b)).collect();
        for run in runs {
            let dialect = ir.dialect_name(run[0]);
            // The nodes of a graph cannot leave it, and symbols must stay in their table.
            if dialect == "builtin" || ir.is(owner, "tf_executor.graph") {
                continue;
            }
            run.iter().for_each(|&op| group(ir, function, op, dialect));
            if dialect != native && dialect != "func" {
                outline(ir, function, run, dialect);
            }
        }
    }
}

fn outline(ir: &mut Ir, function: Op, run: &[Op], dialect: Name) -> Option<()> {
    let (region, block) = ir.new_body(&[]);
    let call = Builder::before(ir, run[0]).build(OpState::new("func.call"));
    let holder = ir.create(OpState::new("func.func").region(region), ir.loc(call).clone());
    run.iter().for_each(|&op| ir.place(op, Position::End(block)));
    let escapes = |&value: &Value| ir.users(value).any(|user| !ir.contains(holder, user));
    let outputs: Vec<Value> =
        run.iter().flat_map(|&op| ir.results(op)).copied().filter(escapes).collect();
    for &output in &outputs {
        let result = ir.add_result(call, ir.ty(output));
        ir.replace_uses_if(output, result, |ir, used| !ir.contains(holder, used.op));
    }
    Builder::at_end(ir, block).build(OpState::of("func.return", &outputs));
    let inputs = ir.captures(&[region]);
    let outlined =
        outline_region(ir, region, &inputs, &format!("{}_{dialect}", ir.symbol_name(function)?))?;
    ir.set_attr(outlined, "dialect", dialect);
    // Each is an entry point for the compiler of its dialect, but a SavedModel lists its own.
    ir.set_public(outlined, !has_semantics(ir, ir.symbol_table(function)));
    ir.add_symbol(function, outlined);
    ir.set_attr(call, "callee", symbol(ir, outlined));
    ir.set_operands(call, &inputs);
    Some(())
}
