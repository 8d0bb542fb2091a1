//! `tfl-partitioned-topological-sort`: each switch between LiteRT and TensorFlow copies tensors.

use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Effect, Ir, Op, Position, Traits, View};
use tfmill_rewrite::Pass;
use tfmill_tfl as tfl;

use super::FLEX;

pub static GROUP_FLEX_OPS: Pass = Pass::on_functions(
    "tfl-partitioned-topological-sort",
    "Orders ops so that those which TensorFlow runs form as few groups as can be",
    |ir, function, _| {
        ir.body(function).into_iter().for_each(|body| sort(ir, body));
        Ok(())
    },
);

fn runs_in_tensorflow(ir: &Ir, op: Op) -> bool {
    match ir.name(op) {
        tfl::Custom::NAME => {
            ir.str_attr(op, "custom_code").is_some_and(|code| code.starts_with(FLEX))
        }
        tfl::CustomTf::NAME => true,
        "tf.If" | "tf.Const" => false,
        _ => ir.dialect_name(op) == "tf",
    }
}

/// Puts each op in the earliest group that it can be in. The odd groups are TensorFlow's.
fn sort(ir: &mut Ir, block: Block) {
    let mut ops: Vec<Op> = ir.ops(block).collect();
    let Some(end) = ops.pop_if(|&mut op| ir.has(op, Traits::TERMINATOR)) else { return };
    let (mut groups, mut last_effect) = (FxHashMap::<Op, usize>::default(), None);
    for &op in &ops {
        let needs = [ir.operands(op), &ir.captures(ir.regions(op))].concat();
        let mut earlier: Vec<Op> = needs.into_iter().filter_map(|it| ir.defining_op(it)).collect();
        if ir.effect(op) != Effect::None {
            earlier.extend(last_effect.replace(op));
        }
        let first = earlier.iter().filter_map(|op| groups.get(op)).max().copied().unwrap_or(0);
        groups.insert(op, first + usize::from((first % 2 == 1) != runs_in_tensorflow(ir, op)));
    }
    ops.sort_by_key(|op| groups[op]);
    ops.into_iter().for_each(|op| ir.place(op, Position::Before(end)));
}
