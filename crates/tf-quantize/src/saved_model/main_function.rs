//! One function for the graph, which calls those of all signatures.

use super::{ENTRY, index_path, tensor_names};
use crate::spot;
use rustc_hash::FxHashSet;
use tfmill_ir::{Attrs, Builder, Ir, Loc, Op, OpState, Result, Value, intern};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::saved_model::{EXPORTED_NAMES, INDEX_PATH, exported_names, initializers};

pub static INSERT_MAIN: Pass = Pass::on_module(
    "quant-insert-main-function",
    "Adds a @main that calls every signature, and makes their functions private",
    insert_main,
);

options! {
    pub struct NoinlineOptions {
        /// Their names
        noinline_functions: Vec<String> = Vec::new(),
    }
}

pub static MARK_NOINLINE: Pass<NoinlineOptions> = Pass::on_functions(
    "mark-functions-noinline",
    "Marks functions that the inliner must leave apart",
    |ir, function, run| {
        if run.options.noinline_functions.iter().any(|name| ir.symbol_name(function) == Some(name))
        {
            ir.set_attr(function, "tf._noinline", true);
        }
        Ok(())
    },
);

fn insert_main(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    super::require_saved_model(ir, module)?;
    let (mut entries, initializers) = (ir.functions(module), initializers(ir, module));
    entries.retain(|it| {
        ir.is_public(*it) && ir.attrs(*it).contains(ENTRY) && !initializers.contains(it)
    });
    for &entry in &entries {
        let (inputs, outputs) = ir.signature(entry);
        let named = ["inputs", "outputs"].map(|side| tensor_names(ir, entry, side).len());
        if named != [inputs.len(), outputs.len()] {
            return Err(
                ir.error(entry, format!("does not name each of its inputs and outputs in {ENTRY}"))
            );
        }
    }
    let [inputs, outputs] = ["inputs", "outputs"].map(|side| distinct_names(ir, &entries, side));
    if let Some(namesake) = ir.lookup(module, "main") {
        let free = ir.unique_symbol_name(module, "main");
        ir.rename_symbol(namesake, free);
    }
    let types: Vec<_> = entries.iter().flat_map(|&it| ir.signature(it).0).copied().collect();
    let main = ir.new_function("main", &types, &[], Loc::named("main"));
    ir.add_symbol(module, main);
    ir.set_public(main, true);
    call_all(ir, main, &entries, &outputs).ok_or("has a signature without a name")?;
    (0..).zip(&inputs).for_each(|(index, name)| ir.set_arg_attrs(main, index, index_path(name)));
    (0..)
        .zip(&outputs)
        .for_each(|(index, name)| ir.set_result_attrs(main, index, index_path(name)));
    ir.set_attr(
        main,
        ENTRY,
        Attrs::new().with("inputs", inputs.join(",")).with("outputs", outputs.join(",")),
    );
    ir.set_attr(main, EXPORTED_NAMES, vec!["main"]);
    entries.into_iter().for_each(|entry| withdraw(ir, entry));
    Ok(())
}

/// If two signatures share a name, each name gets that of its signature in front.
fn distinct_names(ir: &Ir, entries: &[Op], side: &str) -> Vec<String> {
    let plain: Vec<_> = entries.iter().flat_map(|&it| tensor_names(ir, it, side)).collect();
    if plain.iter().collect::<FxHashSet<_>>().len() == plain.len() {
        return plain;
    }
    let prefixed = |&entry: &Op| {
        let key = exported_names(ir, entry)
            .first()
            .copied()
            .or(ir.symbol_name(entry))
            .unwrap_or_default();
        tensor_names(ir, entry, side).into_iter().map(move |name| format!("{key}_{name}"))
    };
    entries.iter().flat_map(prefixed).collect()
}

fn call_all(ir: &mut Ir, main: Op, entries: &[Op], outputs: &[String]) -> Option<()> {
    let (body, mut arguments) = (ir.body(main)?, ir.function_args(main).to_vec().into_iter());
    let (b, mut results) = (&mut Builder::at_end(ir, body), Vec::<Value>::new());
    for &entry in entries {
        let (name, (inputs, types)) = (intern(b.symbol_name(entry)?), b.signature(entry));
        let operands: Vec<_> = arguments.by_ref().take(inputs.len()).collect();
        let call = b.build(spot::call(name, &operands).results(types));
        results.extend(b.results(call));
    }
    // Each output is a node of its own, under the name that its signature gives.
    for (result, name) in results.iter_mut().zip(outputs) {
        b.loc = Loc::named(name.rsplit_once(':').map_or(name.as_str(), |parts| parts.0));
        *result = b.emit_as(b.ty(*result), OpState::of("tf.Identity", &[*result]));
    }
    b.build(OpState::of("func.return", &results).results(&[]));
    b.sync_signature(main);
    Some(())
}

fn withdraw(ir: &mut Ir, entry: Op) {
    ir.set_public(entry, false);
    ir.remove_attr(entry, EXPORTED_NAMES);
    let (inputs, outputs) = ir.signature(entry);
    for index in 0..inputs.len() {
        ir.set_arg_attrs(
            entry,
            index,
            ir.arg_attrs(entry, index).filtered(|name| name != INDEX_PATH),
        );
    }
    for index in 0..outputs.len() {
        ir.set_result_attrs(
            entry,
            index,
            ir.result_attrs(entry, index).filtered(|name| name != INDEX_PATH),
        );
    }
}
