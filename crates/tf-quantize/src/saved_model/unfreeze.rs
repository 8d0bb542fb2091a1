//! `quant-unfreeze-constants`: a graph holds 2 GiB at most, and a checkpoint any amount.

use super::checkpoint::assign;
use super::{RESTORE, restorer};
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Ir, Loc, Mapping, Op, OpState, Position, Result};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::data_type::handle;
use tfmill_tf::saved_model::{EXPORTED_NAMES, INITIALIZER_TYPE, initializers, session_initializer};
use tfmill_tf_flow::calls::symbol;

options! {
    pub struct UnfreezeOptions {
        /// Constants up to this size stay
        most_bytes as "size_threshold_in_bytes": usize = 1 << 16,
    }
}

pub static UNFREEZE: Pass<UnfreezeOptions> = Pass::on_module(
    "quant-unfreeze-constants",
    "Turns large constants into variables, which the initializer fills",
    unfreeze_all,
);

fn unfreeze_all(ir: &mut Ir, module: Op, run: &mut Run<UnfreezeOptions>) -> Result {
    // A loop or a branch may have been declared free of state, which reading a variable would belie.
    let is_flow = |op: &Op| ir.callee(*op).is_none() && ir.enclosing_function(*op).is_some();
    let bodies = ir.symbol_uses(module).into_iter().filter(|it| is_flow(&it.0));
    let mut roots: Vec<_> = bodies.filter_map(|(op, name)| ir.lookup(op, name)).collect();
    roots.extend(initializers(ir, module));
    let frozen: FxHashSet<Op> = ir.reachable_symbols(&roots).into_iter().chain(roots).collect();
    let functions = ir.functions(module).into_iter().filter(|it| !frozen.contains(it));
    let mut constants: Vec<_> = functions.flat_map(|it| ir.find_all(it, "tf.Const")).collect();
    let size = |op: Op| ir.const_tensor(ir.results(op)[0]).map_or(0, |it| it.byte_len());
    constants.retain(|&op| size(op) > run.options.most_bytes);
    let handles = ir.find_all(module, "tf.VarHandleOp").into_iter();
    let taken: FxHashSet<String> = handles.filter_map(|it| ir.get(it, "shared_name")).collect();
    let mut numbers = 0..;
    for constant in constants {
        super::require_saved_model(ir, module)?;
        let stem = stem(ir.loc(constant));
        let name = numbers
            .by_ref()
            .map(|number| format!("{stem}_{number}"))
            .find(|it| !taken.contains(it));
        let initializer = restorer(ir, module).or_else(|| add_restorer(ir, module));
        let end = initializer
            .and_then(|it| ir.function_return(it))
            .ok_or("has no place for an initializer")?;
        unfreeze(ir, constant, &name.unwrap_or_default(), end);
    }
    Ok(())
}

/// The names in a location, joined.
fn stem(loc: &Loc) -> String {
    let parts = if let Loc::Fused(fused) = loc { &fused.0[..] } else { std::slice::from_ref(loc) };
    let names: Vec<_> = parts.iter().filter_map(Loc::node_name).collect();
    if names.is_empty() { "const".into() } else { names.join("_") }
}

fn add_restorer(ir: &mut Ir, module: Op) -> Option<Op> {
    let name = ir.unique_symbol_name(module, "init_func_restore_op");
    let (function, body) = (ir.new_function(name, &[], &[], Loc::named(name)), ir.body(module)?);
    ir.set_public(function, true);
    ir.set_attr(function, EXPORTED_NAMES, vec!["tf_saved_model.session_initializer_restore_op"]);
    ir.set_attr(function, INITIALIZER_TYPE, RESTORE);
    let block = ir.body(function)?;
    Builder::at_end(ir, block).build(OpState::new("func.return").results(&[]));
    let listed = initializers(ir, module).into_iter().chain([function]);
    let listed: Vec<Attr> = listed.map(|it| symbol(ir, it)).collect();
    let session = session_initializer(ir, module).unwrap_or_else(|| {
        Builder::at_start(ir, body)
            .build(OpState::new("tf_saved_model.session_initializer").results(&[]))
    });
    ir.set_attr(session, "initializers", listed);
    ir.place(function, Position::After(session));
    Some(function)
}

/// `end` is where the initializer returns.
fn unfreeze(ir: &mut Ir, constant: Op, name: &str, end: Op) {
    let ty = ir.ty(ir.results(constant)[0]);
    let variable =
        || OpState::new("tf.VarHandleOp").attr("container", "").attr("shared_name", name);
    let b = &mut Builder::before(ir, end);
    let (copy, written) =
        (b.insert_copy(constant, &mut Mapping::default()), b.emit_as(handle(ty), variable()));
    b.build(assign(written, b.results(copy)[0]));
    let b = &mut Builder::before(ir, constant);
    let read = b.emit_as(handle(ty), variable());
    let value = b.emit_as(ty, OpState::of("tf.ReadVariableOp", &[read]));
    ir.replace(constant, &[value]);
}
