//! Moving StableHLO ops into `tf.XlaCallModule`s, so that TensorFlow can run them among its own.
//!
//! Each run of such ops becomes one module. An op that only a later run needs joins that one.

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_hlo_io::call_module::{self, FROM_MODULE};
use tfmill_ir::{
    Attr, Block, Builder, Effect, Ir, Mapping, Op, OpState, Position, Result, Traits, Type, Value,
};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_quantize::spot::COMPOSITE;

pub static WRAP: Pass = Pass::on_module(
    "tf-stablehlo-replace-stablehlo-ops-in-main-function-with-xla-call-module-ops",
    "Moves the StableHLO ops of main or serving_default, and of what it calls, into XlaCallModules",
    wrap_all,
);

/// Constants of up to so many elements may be sizes, which each module must see as constants.
const SMALL: i64 = 32;

fn wrap_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let Some(main) = ["main", "serving_default"].iter().find_map(|name| ir.lookup(module, name))
    else {
        return Ok(());
    };
    let (mut functions, mut done, mut count) = (vec![main], 0, 0);
    while let Some(&function) = functions.get(done) {
        let is_tf = |op: &Op| ir.dialect_name(*op) == "tf";
        let owners: Vec<Op> = ir.descendants(function).into_iter().filter(is_tf).collect();
        for &op in owners.iter().filter(|&&op| !ir.is(op, "tf.XlaCallModule")) {
            for callee in ir.symbol_uses(op).into_iter().filter_map(|it| ir.lookup(op, it.1)) {
                if !functions.contains(&callee) && !ir.flag(callee, "_no_xla_call_module") {
                    functions.push(callee);
                }
            }
        }
        let regions = [function].into_iter().chain(owners).flat_map(|op| ir.regions(op));
        for block in regions.flat_map(|&it| ir.blocks(it)).copied().collect::<Vec<_>>() {
            copy_small_constants(ir, block);
            for group in groups(ir, block)? {
                wrap(ir, module, &group, count)?;
                count += 1;
            }
        }
        done += 1;
    }
    ir.functions(module).into_iter().for_each(|function| _ = ir.remove_attr(function, COMPOSITE));
    Ok(())
}

fn is_hlo(ir: &Ir, op: Op) -> bool {
    tfmill_hlo::is_hlo(ir, op) || ir.dialect_name(op) == "shape" || ir.is(op, "func.call")
}

fn copy_small_constants(ir: &mut Ir, block: Block) {
    for op in ir.ops(block).collect::<Vec<_>>() {
        let is_small = |&it: &Value| ir.ty(it).num_elements().is_some_and(|count| count <= SMALL);
        let is_constant = is_hlo(ir, op) && ir.has(op, Traits::CONSTANT);
        let Some(value) = ir.result(op).filter(|it| is_constant && is_small(it)) else { continue };
        for used in ir.uses(value).to_vec().into_iter().skip(1) {
            let copy = Builder::after(ir, op).insert_copy(op, &mut Mapping::default());
            ir.set_operand(used.op, used.index(), ir.results(copy)[0]);
        }
    }
}

/// The ops of each module in their order, the last module first.
fn groups(ir: &Ir, block: Block) -> Result<Vec<Vec<Op>>> {
    let (mut groups, mut group_of) = (Vec::<Vec<Op>>::new(), FxHashMap::default());
    let mut run = None;
    for op in ir.ops(block).collect::<Vec<_>>().into_iter().rev() {
        if !is_hlo(ir, op) {
            run = None;
            continue;
        }
        if let Some(inner) = ir.descendants(op).into_iter().find(|&inner| !is_hlo(ir, inner)) {
            return Err(
                ir.error(inner, "stands within a StableHLO op, where TensorFlow cannot run it")
            );
        }
        let users = ir.results(op).iter().flat_map(|&result| ir.users(result));
        let mut readers = users.map(|user| group_of.get(&ir.ancestor_in(block, user)?).copied());
        let first = readers.next().flatten().filter(|_| ir.effect(op) == Effect::None);
        let group = first.filter(|_| readers.all(|other| other == first)).unwrap_or_else(|| {
            *run.get_or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            })
        });
        groups[group].push(op);
        group_of.insert(op, group);
    }
    groups.iter_mut().for_each(|group| group.reverse());
    Ok(groups)
}

/// The values that a group takes, and those that it gives, the one that is needed longest first.
fn boundary(ir: &Ir, block: Block, group: &[Op]) -> (Vec<Value>, Vec<Value>) {
    let members: FxHashSet<Op> = group.iter().copied().collect();
    let mut seen = FxHashSet::default();
    let read = group
        .iter()
        .flat_map(|&op| [ir.operands(op).to_vec(), ir.captures(ir.regions(op))].concat());
    let is_input = |&value: &Value| ir.defining_op(value).is_none_or(|op| !members.contains(&op));
    let inputs = read.filter(is_input).filter(|&value| seen.insert(value)).collect();
    let later_first = |&a: &Op, &b: &Op| ir.is_before(a, b).cmp(&ir.is_before(b, a));
    // A user in another block counts as the end of this one.
    let last_reader = |value| {
        let users =
            ir.users(value).filter_map(|user| ir.ancestor_in(block, user).or(ir.last(block)));
        Some((users.filter(|user| !members.contains(user)).min_by(later_first)?, value))
    };
    let results = group.iter().flat_map(|&op| ir.results(op));
    let mut outputs: Vec<(Op, Value)> = results.copied().filter_map(last_reader).collect();
    outputs.sort_by(|a, b| later_first(&a.0, &b.0));
    (inputs, outputs.into_iter().map(|it| it.1).collect())
}

fn wrap(ir: &mut Ir, module: Op, group: &[Op], number: usize) -> Result {
    let last = *group.last().ok_or("has an empty run of ops")?;
    let (inputs, outputs) =
        boundary(ir, ir.block(last).ok_or("has an op outside any block")?, group);
    let (operand_types, result_types) = (ir.types(&inputs), ir.types(&outputs));
    let is_foreign =
        |ty: &&Type| !ty.is_tensor() || ty.quant().is_some() || ty.element() == Type::INDEX;
    if let Some(ty) = operand_types.iter().chain(&result_types).find(is_foreign) {
        return Err(
            ir.error(last, format!("would share a {ty} with TensorFlow, which has no such type"))
        );
    }
    // A module for several platforms is first told which one it runs on.
    let arguments = [&[Type::tensor(&[], Type::I32)], &operand_types[..]].concat();
    let name = ir.unique_symbol_name(module, &format!("_stablehlo_main_{number}"));
    let function = ir.new_function(name, &arguments, &result_types, ir.loc(last).clone());
    ir.set_attr(function, FROM_MODULE, Attr::Unit);
    let (top, body) = ir.body(module).zip(ir.body(function)).ok_or("has no body")?;
    ir.place(function, Position::Start(top));

    let mut mapping = Mapping::default();
    mapping.insert_all(&inputs, &ir.args(body)[1..]);
    let b = &mut Builder::at_end(ir, body);
    group.iter().for_each(|&op| _ = b.insert_copy(op, &mut mapping));
    let returned: Vec<Value> = outputs.iter().map(|&value| mapping.get(value)).collect();
    b.build(OpState::of("func.return", &returned).results(&[]));

    let state = call_module::call(name, &inputs, &result_types)
        .attr("disabled_checks", Vec::<String>::new())
        .attr("platforms", vec!["CPU", "TPU"])
        .attr("use_shardy_partitioner", false);
    let call = Builder::after(ir, last).build(state);
    for (old, new) in outputs.into_iter().zip(ir.results(call).to_vec()) {
        ir.replace_uses(old, new);
    }
    group.iter().rev().for_each(|&op| ir.erase(op));
    Ok(())
}
