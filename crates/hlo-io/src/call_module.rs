//! Passes over `tf.XlaCallModule`, whose `module` attribute is an artifact.

use crate::{Version, read, write};
use std::collections::{BTreeMap, BTreeSet};
use tfmill_ir::{
    Attr, Attrs, Builder, Bytes, Ir, Mapping, Name, Op, OpState, Position, Result, Tensor, Type,
    Value, bail, ensure, intern,
};
use tfmill_rewrite::Pass;

pub static DESERIALIZE: Pass = Pass::on_module(
    "tf-xla-call-module-deserialization",
    "Moves the functions in each XlaCallModule's bytecode into the module",
    |ir, module, _| for_each_call(ir, module, deserialize),
);

pub static SERIALIZE: Pass = Pass::on_module(
    "tf-xla-call-module-serialization",
    "Moves the StableHLO functions that each XlaCallModule calls into its bytecode",
    |ir, module, _| {
        for_each_call(ir, module, serialize)?;
        // A plain call may have taken the place of an XlaCallModule, and still needs its function.
        let (moved, rest): (Vec<Op>, Vec<Op>) =
            ir.children(module).partition(|&op| ir.flag(op, FROM_MODULE));
        let needed: BTreeSet<Op> = ir.reachable_symbols(&rest).into_iter().collect();
        moved.into_iter().filter(|op| !needed.contains(op)).for_each(|op| ir.erase(op));
        Ok(())
    },
);

pub static TO_CALL: Pass = Pass::on_module(
    "tf-xla-call-module-to-call",
    "Turns each deserialized XlaCallModule into a plain call, for the CPU if it has a choice",
    |ir, module, _| for_each_call(ir, module, to_call),
);

pub const ENTRY: Name = "_entry_function";
pub const FROM_MODULE: Name = "_from_xla_call_module";
const MODULE_ATTRS: Name = "_stablehlo_module_attrs";
const VERSION: Name = "_stablehlo_version";
/// On a custom call back into TensorFlow, this names the function.
const CALLBACK: Name = "tf.backend_config";

/// The deserialized form of a call of `function`, which is to be marked [`FROM_MODULE`].
pub fn call(function: Name, operands: &[Value], results: &[Type]) -> OpState {
    /// The first version of the op that tells tokens by their type.
    const CALLING_CONVENTION: i64 = 9;
    let shapes: Vec<_> = results.iter().map(|ty| Attr::shape(ty.shape())).collect();
    OpState::of("tf.XlaCallModule", operands)
        .results(results)
        .attr("Sout", shapes)
        .attr("module", "")
        .attr("platforms", vec!["CPU"])
        .attr("version", CALLING_CONVENTION)
        .attr(ENTRY, Attr::Symbol(function))
        .attr(MODULE_ATTRS, Attrs::new().with("jax.uses_shape_polymorphism", true))
        .attr(VERSION, Version::DEFAULT.to_string())
}

fn for_each_call(ir: &mut Ir, module: Op, edit: fn(&mut Ir, Op) -> Result) -> Result {
    let calls = ir.find_all(module, "tf.XlaCallModule");
    calls.into_iter().try_for_each(|call| edit(ir, call).map_err(|it| ir.error(call, it.message)))
}

/// Gives the symbols that `function` defines and mentions their new names.
fn rename(ir: &mut Ir, function: Op, names: &BTreeMap<Name, Name>) {
    let new_name = |old: Name| names.get(old).copied().unwrap_or(old);
    for op in ir.descendants(function) {
        ir.edit_attrs(op, |attrs| *attrs = attrs.map_symbols(&new_name));
    }
    if let Some(old) = ir.symbol_name(function).map(intern) {
        ir.set_attr(function, "sym_name", new_name(old));
    }
}

/// Replaces the entry `from` of each callback's configuration by the entry `to`.
fn edit_callbacks(
    ir: &mut Ir,
    function: Op,
    (from, to): (Name, Name),
    edit: &mut dyn FnMut(Attr) -> Option<Attr>,
) -> Result {
    for call in ir.find_all(function, "stablehlo.custom_call") {
        let Some(mut config) = ir.get::<Attrs>(call, CALLBACK) else { continue };
        if let Some(old) = config.remove(from) {
            let new = edit(old).ok_or("calls back a function that is not in its function_list")?;
            ir.set_attr(call, CALLBACK, config.with(to, new));
        }
    }
    Ok(())
}

fn deserialize(ir: &mut Ir, call: Op) -> Result {
    let bytes: Bytes = ir.get(call, "module").unwrap_or_default();
    if bytes.is_empty() && ir.attr(call, ENTRY).is_some() {
        return Ok(());
    }
    let unreadable = |fault: String| format!("has a module that cannot be read: {fault}");
    let artifact = read(ir, &bytes).map_err(|fault| unreadable(fault.message))?;
    if let Some(fault) = tfmill_ir::verify(ir, artifact.module).pop() {
        bail!("{}", unreadable(fault.message));
    }
    let (functions, callbacks) =
        (ir.functions(artifact.module), ir.remove_attr(call, "function_list"));
    let mut names = BTreeMap::new();
    for &function in &functions {
        let old = intern(ir.symbol_name(function).unwrap_or_default());
        let candidates =
            std::iter::once(old.to_string()).chain((0..).map(|n| format!("{old}_{n}")));
        let mut free = candidates.filter(|new| {
            ir.lookup(call, new).is_none()
                && (new == old || ir.lookup(artifact.module, new).is_none())
        });
        names.insert(old, intern(&free.next().unwrap_or_default()));
    }
    let entry = *names.get("main").ok_or("has a module without a function called main")?;
    for function in functions {
        ir.detach(function);
        rename(ir, function, &names);
        edit_callbacks(ir, function, ("called_index", "called_func"), &mut |index| {
            callbacks.as_ref()?.as_array()?.get(index.get::<usize>()?).cloned()
        })?;
        ir.set_public(function, false);
        ir.set_attr(function, FROM_MODULE, Attr::Unit);
        ir.add_symbol(call, function);
    }
    let module_attrs = ir.attrs(artifact.module).filtered(|name| name != "sym_name");
    ir.erase(artifact.module);
    ir.set_attr(call, "module", "");
    ir.set_attr(call, ENTRY, Attr::Symbol(entry));
    ir.set_attr(call, MODULE_ATTRS, module_attrs);
    ir.set_attr(call, VERSION, artifact.version.to_string());
    Ok(())
}

/// `entry` and the functions that it calls, other than those of TensorFlow.
fn called_from(ir: &Ir, entry: Op) -> Vec<Op> {
    let (mut functions, mut done) = (vec![entry], 0);
    while let Some(&function) = functions.get(done) {
        let uses =
            ir.symbol_uses(function).into_iter().filter(|it| ir.attr(it.0, CALLBACK).is_none());
        for callee in uses.filter_map(|(user, name)| ir.lookup(user, name)) {
            if !functions.contains(&callee) {
                functions.push(callee);
            }
        }
        done += 1;
    }
    functions
}

fn serialize(ir: &mut Ir, call: Op) -> Result {
    let Some(entry) = ir.resolve(call, ENTRY) else { return Ok(()) };
    let target = ir.str_attr(call, VERSION).map_or(Ok(Version::DEFAULT), Version::parse)?;
    let old = intern(ir.symbol_name(entry).unwrap_or_default());
    let names = BTreeMap::from([("main", old), (old, "main")]);
    let (mut copies, mut callbacks) = (Vec::new(), Vec::new());
    for function in called_from(ir, entry) {
        let copy = ir.clone_op(function, &mut Mapping::default());
        edit_callbacks(ir, copy, ("called_func", "called_index"), &mut |symbol| {
            if !callbacks.contains(&symbol) {
                callbacks.push(symbol.clone());
            }
            callbacks.iter().position(|it| *it == symbol).map(Attr::from)
        })?;
        rename(ir, copy, &names);
        ir.remove_attr(copy, FROM_MODULE);
        ir.set_public(copy, function == entry);
        copies.push(copy);
    }
    let bytes = write(ir, &ir.get(call, MODULE_ATTRS).unwrap_or_default(), &copies, target)
        .map_err(|fault| format!("has a module that cannot be written: {}", fault.message))?;
    copies.into_iter().for_each(|copy| ir.erase(copy));
    ir.edit_attrs(call, |attrs| {
        *attrs = attrs.filtered(|name| ![ENTRY, MODULE_ATTRS, VERSION].contains(&name));
        attrs.set("module", Bytes::from(bytes));
        attrs.set("function_list", callbacks);
    });
    Ok(())
}

fn to_call(ir: &mut Ir, call: Op) -> Result {
    let entry = ir.resolve(call, ENTRY).ok_or("has not been deserialized")?;
    let (inputs, results) = ir.signature(entry);
    let platforms: Vec<String> = ir.get(call, "platforms").unwrap_or_default();
    let mut state = OpState::of("tf.LegacyCall", ir.operands(call))
        .results(&ir.result_types(call))
        .attr("f", Attr::Symbol(intern(ir.symbol_name(entry).unwrap_or_default())));
    let mut builder = Builder::new(ir, Position::Before(call));
    if platforms.len() > 1 {
        let cpu = platforms.iter().position(|name| name.eq_ignore_ascii_case("cpu")).unwrap_or(0);
        let index = Tensor::scalar(cpu as i32);
        let index = inputs.first().and_then(|ty| index.cast(ty.dtype()?).ok()).unwrap_or(index);
        state.operands.insert(0, builder.constant(index));
    }
    ensure!(
        inputs.len() == state.operands.len() && results.len() == builder.results(call).len(),
        "does not match its module's main function, as happens with ordered effects"
    );
    let new = builder.build(state);
    let values = ir.results(new).to_vec();
    ir.replace(call, &values);
    Ok(())
}
