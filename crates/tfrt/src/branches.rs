//! Fewer and narrower `tf.If` and `tf.Case` ops: the runtime pays for each, and for each value
//! that enters or leaves one.

use rustc_hash::FxHashSet;
use tfmill_ir::{
    Builder, Effect, Ir, Mapping, Op, OpState, Position, Result, Type, Value, require,
};
use tfmill_rewrite::{Greedy, Inlining, Pass, Run, eliminate_common_subexpressions, inline_calls};
use tfmill_tf_flow::calls::{CallSite, Flow, symbol};
use tfmill_tf_flow::support::is_stateless;

pub(crate) static MERGE: Pass = Pass::on_module(
    "tfrt-merge-tf-if-ops",
    "Merges the branch ops that have the same operands",
    merge_all,
);

pub(crate) static SINK_CONSTANTS: Pass = Pass::on_module(
    "tfrt-remove-tf-if-const-args",
    "Moves the constants that a branch op is given into its branches",
    |ir, module, _| {
        let mut count = 0;
        for site in branch_ops(ir, ir.descendants(module)) {
            count += usize::from(sink_constants(ir, site, count).is_some());
        }
        Ok(())
    },
);

pub(crate) static DEDUPLICATE_RESULTS: Pass = Pass::on_module(
    "tfrt-deduplicate-if-result",
    "Keeps one of the results that every branch of an op gives the same value",
    |ir, module, _| {
        for site in branch_ops(ir, ir.descendants(module)) {
            deduplicate_results(ir, site);
        }
        Ok(())
    },
);

/// Each round merges one level of nested branches. A recursive function has no last level.
const MOST_ROUNDS: usize = 10;

fn branch_ops(ir: &Ir, ops: impl IntoIterator<Item = Op>) -> Vec<CallSite> {
    let sites = ops.into_iter().filter_map(|op| CallSite::of(ir, op));
    let has_bodies = |site: &CallSite| site.functions.iter().all(|&it| ir.body(it).is_some());
    sites.filter(|site| site.flow == Flow::Branch && has_bodies(site)).collect()
}

/// Adds a function, before the one that holds `user`, that returns what `fill` makes of its arguments.
fn new_branch(
    ir: &mut Ir,
    user: Op,
    name: &str,
    inputs: &[Type],
    fill: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Option<Op> {
    let caller = ir.enclosing_function(user)?;
    let function = ir.new_function(name, inputs, &[], ir.loc(user).clone());
    ir.add_symbol(caller, function);
    ir.place(function, Position::Before(caller));
    let (body, args) = (ir.body(function)?, ir.function_args(function).to_vec());
    let b = &mut Builder::at_end(ir, body);
    let results = fill(b, &args);
    b.build(OpState::of("func.return", &results).results(&[]));
    ir.sync_signature(function);
    Some(function)
}

fn call(b: &mut Builder, function: Op, inputs: &[Value]) -> Vec<Value> {
    let call = OpState::of("tf.StatefulPartitionedCall", inputs).attr("f", symbol(b, function));
    let call = call.attr("config", "").attr("config_proto", "").attr("executor_type", "");
    let call = b.build(call.results(b.signature(function).1));
    b.results(call).to_vec()
}

/// Points an op whose operands or results have changed at its new functions.
fn retarget(ir: &mut Ir, site: &mut CallSite, functions: Vec<Op>) {
    site.retarget(ir, functions);
    for stale in ["Tin", "Tout", "output_shapes", "_output_shapes", "_read_only_resource_inputs"] {
        ir.remove_attr(site.op, stale);
    }
}

fn sink_constants(ir: &mut Ir, mut site: CallSite, number: usize) -> Option<()> {
    let inputs = site.inputs(ir).to_vec();
    let constants: Vec<_> = inputs.iter().map(|&value| ir.defined_by(value, "tf.Const")).collect();
    require!(constants.iter().any(Option::is_some));
    ir.retain_operands(site.op, |index| index == 0 || constants[index - 1].is_none());
    let types = ir.types(site.inputs(ir));
    let wrap = |&function: &Op| {
        let name = format!("{}_removed_const_args_{number}", ir.symbol_name(function)?);
        new_branch(ir, site.op, &name, &types, |b, args| {
            let mut args = args.iter().copied();
            let input = |constant: &Option<Op>| match *constant {
                Some(op) => {
                    let copy = b.insert_copy(op, &mut Mapping::default());
                    b.result(copy)
                }
                None => args.next(),
            };
            let inputs: Vec<Value> = constants.iter().filter_map(input).collect();
            call(b, function, &inputs)
        })
    };
    let functions = site.functions.iter().map(wrap).collect::<Option<_>>()?;
    retarget(ir, &mut site, functions);
    Some(())
}

fn deduplicate_results(ir: &mut Ir, mut site: CallSite) -> Option<()> {
    let results = ir.results(site.op).to_vec();
    let are_equal = |a: usize, b: usize| {
        ir.ty(results[a]) == ir.ty(results[b])
            && site.functions.iter().all(|&it| ir.returned(it)[a] == ir.returned(it)[b])
    };
    let first = |index| (0..index).find(|&earlier| are_equal(earlier, index)).unwrap_or(index);
    let firsts: Vec<usize> = (0..results.len()).map(first).collect();
    let kept: Vec<usize> = (0..results.len()).filter(|&index| firsts[index] == index).collect();
    require!(kept.len() < results.len());
    let wrap = |&function: &Op| {
        let name = format!("{}/tfrt_dedup_results", ir.symbol_name(function)?);
        new_branch(ir, site.op, &name, ir.signature(function).0, |b, args| {
            let all = call(b, function, args);
            kept.iter().map(|&index| all[index]).collect()
        })
    };
    let functions = site.functions.iter().map(wrap).collect::<Option<_>>()?;
    retarget(ir, &mut site, functions);
    for index in (0..results.len()).filter(|index| !kept.contains(index)) {
        ir.replace_uses(results[index], results[firsts[index]]);
    }
    ir.retain_results(site.op, |index| kept.contains(&index));
    Some(())
}

fn merge_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for round in 0..MOST_ROUNDS {
        let mut made = Vec::new();
        for function in ir.functions(module) {
            for (number, group) in groups(ir, function).into_iter().enumerate() {
                let owner = ir.symbol_name(function).unwrap_or_default();
                let name = format!("{owner}_merged_if_{round}_{number}");
                made.extend(merge(ir, group, &name).unwrap_or_default());
            }
        }
        if made.is_empty() {
            break;
        }
        // Side by side, the old branches may share work, and have branches to merge in turn.
        let is_new: FxHashSet<Op> = made.iter().copied().collect();
        inline_calls(ir, module, &|ir, call, callee, is_last_use| {
            let inlining = ir.def(call).interface::<Inlining>();
            ir.enclosing_function(call).is_some_and(|function| is_new.contains(&function))
                && inlining.is_none_or(|it| (it.allows)(ir, call, callee, is_last_use))
        })?;
        made.retain(|&function| !ir.is_erased(function));
        for function in made {
            Greedy::canonical(&[]).run(ir, function)?;
            eliminate_common_subexpressions(ir, function);
        }
    }
    Ok(())
}

/// The branch ops that can run where the first of them does. One with effects passes no others.
fn groups(ir: &Ir, function: Op) -> Vec<Vec<CallSite>> {
    let mut groups: Vec<Vec<CallSite>> = Vec::new();
    for site in branch_ops(ir, ir.children(function)) {
        let op = site.op;
        let can_join = |group: &&mut Vec<CallSite>| {
            let first = group[0].op;
            let mut between =
                std::iter::successors(ir.next(first), |&it| ir.next(it)).take_while(|&it| it != op);
            let is_passable =
                |it| ir.effect(it) == Effect::None || group.iter().any(|own| own.op == it);
            (ir.name(first), ir.block(first), ir.operands(first))
                == (ir.name(op), ir.block(op), ir.operands(op))
                && crate::device(ir, first) == crate::device(ir, op)
                && group[0].functions.len() == site.functions.len()
                && (is_stateless(ir, op) || between.all(is_passable))
        };
        match groups.iter_mut().rev().find(can_join) {
            Some(group) => group.push(site),
            None => groups.push(vec![site]),
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// Lets the first of `group` do the work of all. Returns its new functions.
fn merge(ir: &mut Ir, mut group: Vec<CallSite>, name: &str) -> Option<Vec<Op>> {
    let (first, types) = (group[0].op, ir.types(group[0].inputs(ir)));
    let join = |index: usize| {
        let suffix =
            if ir.is(first, "tf.If") { ["then", "else"][index].into() } else { index.to_string() };
        new_branch(ir, first, &format!("{name}_{suffix}"), &types, |b, args| {
            group.iter().flat_map(|site| call(b, site.functions[index], args)).collect()
        })
    };
    let functions: Vec<Op> = (0..group[0].functions.len()).map(join).collect::<Option<_>>()?;
    ir.set_attr(first, "is_stateless", group.iter().all(|site| ir.flag(site.op, "is_stateless")));
    for site in &group[1..] {
        let types = ir.result_types(site.op).into_iter();
        let results: Vec<Value> = types.map(|ty| ir.add_result(first, ty)).collect();
        ir.replace(site.op, &results);
    }
    retarget(ir, &mut group[0], functions.clone());
    Some(functions)
}
