//! `quant-lift-hashtable-ops-as-args`: a table has one node, in the graph, and functions are given it.

use super::{add_argument, add_input_name};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attrs, Builder, Ir, Mapping, Op, Result};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::calls::{CallOrder, symbol_users};

pub static LIFT_TABLES: Pass = Pass::on_module(
    "quant-lift-hashtable-ops-as-args",
    "Moves the named tables of private functions out to their callers",
    lift_all,
);

fn lift_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let (order, users) = (CallOrder::of(ir, module), symbol_users(ir, module));
    for function in order.callees_first {
        let Some(calls) = users.get(&function) else { continue };
        let is_plain = |&call: &Op| {
            matches!(
                ir.name(call),
                "func.call" | "tf.PartitionedCall" | "tf.StatefulPartitionedCall"
            ) && !ir.contains(function, call)
        };
        if !ir.is_public(function) && calls.iter().all(is_plain) {
            lift(ir, function, calls);
        }
    }
    Ok(())
}

fn lift(ir: &mut Ir, function: Op, calls: &[Op]) -> Option<()> {
    let mut arguments = FxHashMap::default();
    for table in ir.descendants(function) {
        // Without a name, each node is a table of its own.
        let is_table = matches!(ir.name(table), "tf.HashTableV2" | "tf.MutableHashTableV2");
        if !is_table || ir.str_attr(table, "shared_name").is_none_or(str::is_empty) {
            continue;
        }
        let ty = ir.result_type(table)?;
        let key = (["container", "shared_name"].map(|attr| ir.get::<String>(table, attr)), ty);
        if !arguments.contains_key(&key) {
            let argument = add_argument(ir, function, ty, Attrs::new())?;
            add_input_name(ir, function, format!("hash_table_{}:0", ir.position(argument)));
            for &call in calls {
                let copy = Builder::before(ir, call).insert_copy(table, &mut Mapping::default());
                ir.add_operand(call, ir.results(copy)[0]);
            }
            arguments.insert(key.clone(), argument);
        }
        ir.replace(table, &[arguments[&key]]);
    }
    Some(())
}
