//! Making a SavedModel's entry points plain functions, for runtimes that know no `tf_saved_model`.

use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, OpState, Result, ensure, intern};
use tfmill_rewrite::Pass;
use tfmill_tf::saved_model::{
    EXPORTED_NAMES, INITIALIZER_TYPE, exported_names, initializers, session_initializer,
};

pub static ADD_FUNCTIONS_FOR_EXPORTED_NAMES: Pass = Pass::on_module(
    "tf-saved-model-add-functions-for-exported-names",
    "Adds a function for each exported name, which calls the function that had that name",
    |ir, module, _| {
        let initializers = initializers(ir, module);
        let mut functions = ir.functions(module);
        functions.retain(|function| !initializers.contains(function));
        functions.into_iter().try_for_each(|function| add_forwarders(ir, function))
    },
);

pub static SESSION_INITIALIZER_TO_FUNCTION: Pass = Pass::on_module(
    "tf-saved-model-convert-session-initializer-to-function",
    "Replaces the session initializer by an exported function that calls each initializer",
    |ir, module, _| {
        let Some(op) = session_initializer(ir, module) else { return Ok(()) };
        let function = ir.new_function("session_initializer", &[], &[], ir.loc(op).clone());
        let name = ir.add_symbol(module, function);
        ir.set_public(function, true);
        ir.set_attr(function, EXPORTED_NAMES, vec![name]);
        let body = ir.body(function).ok_or("has no body")?;
        for initializer in initializers(ir, module) {
            if ir.signature(initializer) != (&[], &[]) {
                return Err(
                    ir.error(initializer, "needs its inputs frozen before it can be called")
                );
            }
            ir.remove_attr(initializer, INITIALIZER_TYPE);
            let call = call_of(ir, initializer);
            Builder::at_end(ir, body).build(call);
            hide(ir, initializer);
        }
        Builder::at_end(ir, body).build(OpState::new("func.return"));
        ir.erase(op);
        Ok(())
    },
);

fn call_of(ir: &Ir, function: Op) -> OpState {
    let callee = Attr::Symbol(intern(ir.symbol_name(function).unwrap_or_default()));
    OpState::new("func.call").attr("callee", callee).results(ir.signature(function).1)
}

/// Makes an exported function a private one.
fn hide(ir: &mut Ir, function: Op) {
    ir.remove_attr(function, EXPORTED_NAMES);
    ir.set_public(function, false);
    let plain = |attrs: &Attrs| attrs.filtered(|name| !name.starts_with("tf_saved_model."));
    let (inputs, results) = ir.signature(function);
    (0..inputs.len()).for_each(|i| ir.set_arg_attrs(function, i, plain(ir.arg_attrs(function, i))));
    (0..results.len())
        .for_each(|i| ir.set_result_attrs(function, i, plain(ir.result_attrs(function, i))));
}

fn add_forwarders(ir: &mut Ir, function: Op) -> Result {
    let names: Vec<_> = exported_names(ir, function).into_iter().map(intern).collect();
    let own = intern(ir.symbol_name(function).unwrap_or_default());
    if names.iter().all(|&name| name == own) {
        return Ok(());
    }
    if names.contains(&own) {
        ir.rename_symbol(function, ir.unique_symbol_name(function, &format!("{own}_internal")));
    }
    for name in names {
        ensure!(
            ir.lookup(function, name).is_none(),
            "exports '{name}', which another symbol is called"
        );
        let (region, body) = ir.new_body(ir.signature(function).0);
        let attrs =
            ir.attrs(function).clone().with("sym_name", name).with(EXPORTED_NAMES, vec![name]);
        let call = OpState { operands: ir.args(body).to_vec(), ..call_of(ir, function) };
        let b = &mut Builder::before(ir, function);
        b.build(OpState::new("func.func").attrs(attrs).region(region));
        let call = b.inside(body).build(call);
        let exit = OpState::of("func.return", b.results(call));
        b.inside(body).build(exit);
    }
    hide(ir, function);
    Ok(())
}
