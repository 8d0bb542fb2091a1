//! A GraphDef has only one graph, so the initializers and the function that saves become parts of
//! that of `@main`, each behind a node that a session can be asked to run.

use super::{FILE_PREFIX, RESTORE, SAVE_FUNCTION};
use super::{add_argument, add_file_prefix, add_input_name, file_prefix};
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Loc, Mapping, Op, OpState, Position, Result, Value, bail, require};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{control_of, only_graph, split_controls, wrap, wrapped};
use tfmill_tf::saved_model::{INITIALIZER_TYPE, initializers, session_initializer};
use tfmill_tf_flow::calls::symbol;

pub static MERGE_INITIALIZERS: Pass = Pass::on_module(
    "quant-merge-initializer-function-ops-to-main",
    "Moves the graphs of the initializers into that of @main",
    merge_initializers,
);

pub static MERGE_SAVE: Pass = Pass::on_module(
    "quant-merge-save-function-ops-to-main",
    "Moves the graph that writes the checkpoint into that of @main",
    |ir, module, _| {
        let Some(main) = ir.lookup(module, "main") else { bail!("has no function @main") };
        merge_save(ir, main);
        Ok(())
    },
);

pub static MERGE_RESOURCES: Pass = Pass::on_functions(
    "quant-merge-duplicate-resource-ops",
    "Leaves a graph one node for each variable and each table",
    |ir, function, _| {
        let mut firsts = FxHashMap::default();
        for node in
            only_graph(ir, function).iter().flat_map(|&it| ir.children(it)).collect::<Vec<_>>()
        {
            let Some(key) = resource(ir, node) else { continue };
            let first = *firsts.entry((key, ir.result_types(node))).or_insert(node);
            if first != node {
                let results = ir.results(first).to_vec();
                ir.replace(node, &results);
            }
        }
        Ok(())
    },
);

/// What tells apart the resource that a node gives, if the node waits for nothing.
fn resource(ir: &Ir, node: Op) -> Option<[String; 3]> {
    let op = wrapped(ir, node).filter(|_| ir.operands(node).is_empty())?;
    require!(matches!(ir.name(op), "tf.HashTableV2" | "tf.MutableHashTableV2" | "tf.VarHandleOp"));
    let name = ir.str_attr(op, "shared_name").filter(|name| !name.is_empty())?;
    Some([ir.name(op), ir.str_attr(op, "container").unwrap_or_default(), name].map(String::from))
}

fn merge_initializers(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    let Some(main) = ir.lookup(module, "main") else { bail!("has no function @main") };
    let (Some(graph), Some(session)) = (only_graph(ir, main), session_initializer(ir, module))
    else {
        return Ok(());
    };
    let mut functions = initializers(ir, module);
    for &function in &functions {
        if ir.str_attr(function, INITIALIZER_TYPE).is_none() {
            run.report(ir.error(function, format!("is an initializer without {INITIALIZER_TYPE}")));
            bail!("has initializers whose order is not known");
        }
        let fetch = only_graph(ir, function).and_then(|graph| ir.last(ir.body(graph)?));
        if let Some(fetch) = fetch.filter(|&it| !split_controls(ir, ir.operands(it)).0.is_empty()) {
            run.report(ir.error(fetch, "gives a tensor, though it ends an initializer"));
            bail!("has an initializer with results");
        }
    }
    // Tables may be filled from variables, so those are restored first.
    functions.sort_by_key(|&it| ir.str_attr(it, INITIALIZER_TYPE) != Some(RESTORE));
    functions.retain(|&function| merge_initializer(ir, function, main, graph).is_none());
    let left: Vec<_> = functions.iter().map(|&it| symbol(ir, it)).collect();
    ir.set_attr(session, "initializers", left);
    Ok(())
}

fn merge_initializer(ir: &mut Ir, function: Op, main: Op, graph: Op) -> Option<()> {
    let kind = ir
        .get::<String>(function, INITIALIZER_TYPE)
        .filter(|_| only_graph(ir, function).is_some())?;
    let mut mapping = Mapping::default();
    for (index, arg) in ir.function_args(function).to_vec().into_iter().enumerate() {
        if ir.is_used(arg) {
            let attrs = ir.arg_attrs(function, index).clone();
            mapping.insert(arg, add_argument(ir, main, ir.ty(arg), attrs)?);
            add_input_name(ir, main, format!("{kind}_{index}:0"));
        }
    }
    let loc = Loc::named(format!("{kind}_{}", ir.symbol_name(function)?));
    let done = ir.create(OpState::new("tf.NoOp").results(&[]), loc);
    move_graph(ir, function, graph, mapping, done)
}

/// The node that a saver runs gives the checkpoint's name, once that is written.
fn merge_save(ir: &mut Ir, main: Op) -> Option<()> {
    let (graph, function) = (only_graph(ir, main)?, ir.lookup(main, SAVE_FUNCTION)?);
    let [argument]: [Value; 1] = ir.function_args(function).try_into().ok()?;
    only_graph(ir, function)?;
    let prefix = file_prefix(ir, main).or_else(|| {
        add_input_name(ir, main, format!("{FILE_PREFIX}:0"));
        add_file_prefix(ir, main)
    })?;
    let mut mapping = Mapping::default();
    mapping.insert(argument, prefix);
    let done = OpState::of("tf.Identity", &[prefix]).result(ir.ty(prefix));
    let done = ir.create(done, Loc::named("tf_quant__save_op"));
    move_graph(ir, function, graph, mapping, done)
}

/// Moves the nodes of `function` into `graph`, which then also waits for `done`, and that for them.
fn move_graph(ir: &mut Ir, function: Op, graph: Op, mut mapping: Mapping, done: Op) -> Option<()> {
    let (source, fetch) = (ir.body(only_graph(ir, function)?)?, ir.last(ir.body(graph)?)?);
    let nodes: Vec<Op> = ir.ops(source).filter(|&op| ir.next(op).is_some()).collect();
    for node in nodes {
        Builder::before(ir, fetch).insert_copy(node, &mut mapping);
    }
    let controls: Vec<_> =
        split_controls(ir, ir.yielded(source)).1.iter().map(|&it| mapping.get(it)).collect();
    let island = wrap(ir, done, &controls);
    ir.place(island, Position::Before(fetch));
    ir.add_operand(fetch, control_of(ir, island)?);
    ir.erase(function);
    Some(())
}
