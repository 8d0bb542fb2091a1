//! `quant-merge-initializer-function-ops-to-main`: a GraphDef has only one graph, so the
//! initializers become parts of it, each behind a node that a session can be asked to run.

use tfmill_ir::{Attrs, Builder, Ir, Loc, Mapping, Op, OpState, Position, Result, bail};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf::executor::{control_of, only_graph, split_controls, wrap};
use tfmill_tf::saved_model::{INITIALIZER_TYPE, initializers, session_initializer};

pub static MERGE_INITIALIZERS: Pass = Pass::on_module(
    "quant-merge-initializer-function-ops-to-main",
    "Moves the graphs of the initializers into that of @main",
    merge_all,
);

fn merge_all(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    let Some(main) = ir.lookup(module, "main") else { bail!("has no function @main") };
    let (Some(graph), Some(session)) = (only_graph(ir, main), session_initializer(ir, module))
    else {
        return Ok(());
    };
    let mut functions = initializers(ir, module);
    if let Some(&function) =
        functions.iter().find(|&&it| ir.str_attr(it, INITIALIZER_TYPE).is_none())
    {
        run.report(ir.error(function, format!("is an initializer without {INITIALIZER_TYPE}")));
        bail!("has initializers whose order is not known");
    }
    // Tables may be filled from variables, so those are restored first.
    functions.sort_by_key(|&it| ir.str_attr(it, INITIALIZER_TYPE) != Some("restore_op"));
    functions.retain(|&function| merge(ir, function, main, graph).is_none());
    let left = functions
        .iter()
        .filter_map(|&it| ir.symbol_name(it))
        .map(|it| tfmill_ir::Attr::Symbol(tfmill_ir::intern(it)));
    ir.set_attr(session, "initializers", left.collect::<Vec<_>>());
    Ok(())
}

fn merge(ir: &mut Ir, function: Op, main: Op, graph: Op) -> Option<()> {
    let source = ir.body(only_graph(ir, function)?)?;
    let (fetch, kind) = (ir.last(ir.body(graph)?)?, ir.get::<String>(function, INITIALIZER_TYPE)?);
    let mut mapping = Mapping::default();
    for (index, arg) in ir.function_args(function).to_vec().into_iter().enumerate() {
        if ir.is_used(arg) {
            mapping.insert(arg, ir.add_arg(ir.body(main)?, ir.ty(arg)));
            ir.sync_signature(main);
            ir.set_arg_attrs(
                main,
                ir.function_args(main).len() - 1,
                ir.arg_attrs(function, index).clone(),
            );
            add_input_name(ir, main, &format!("{kind}_{index}:0"));
        }
    }
    let nodes: Vec<Op> = ir.ops(source).filter(|&op| ir.next(op).is_some()).collect();
    for node in nodes {
        Builder::before(ir, fetch).insert_copy(node, &mut mapping);
    }
    let controls: Vec<_> =
        split_controls(ir, ir.yielded(source)).1.iter().map(|&it| mapping.get(it)).collect();
    let loc = Loc::named(format!("{kind}_{}", ir.symbol_name(function)?));
    let done = ir.create(OpState::new("tf.NoOp").results(&[]), loc);
    let island = wrap(ir, done, &controls);
    ir.place(island, Position::Before(fetch));
    ir.add_operand(fetch, control_of(ir, island)?);
    ir.erase(function);
    Some(())
}

fn add_input_name(ir: &mut Ir, main: Op, name: &str) -> Option<()> {
    let entry: Attrs = ir.get(main, "tf.entry_function")?;
    let names =
        entry.get("inputs").and_then(|it| it.as_str()).unwrap_or_default().split_terminator(',');
    let names = names.chain([name]).collect::<Vec<_>>().join(",");
    ir.set_attr(main, "tf.entry_function", entry.with("inputs", names));
    Some(())
}
