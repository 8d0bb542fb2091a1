//! Setting the TPU islands of a TensorFlow 1 graph apart in a module of their own, and back.
//!
//! The rest of such a graph may have cycles and dead values, which the bridge's passes cannot take.

use super::islands::SKIP_OUTLINING;
use crate::marks::DEVICE_TYPE;
use crate::program::new_module;
use crate::wrappers::{ISLAND, returned};
use tfmill_ir::{Attr, Builder, Ir, Mapping, Name, Op, OpState, Position, Result, intern};
use tfmill_rewrite::{Pass, Run, inline_call};
use tfmill_tf_flow::calls::mentioned_functions;
use tfmill_tf_flow::control::outline_region;

const NESTED: Name = "_tpu_v1_compat_outlined";

pub(crate) static OUTLINE: Pass = Pass::on_module(
    "tf-executor-tpu-v1-island-outlining",
    "Moves each TPU island into a function of a nested module",
    outline,
);

pub(crate) static INLINE: Pass = Pass::on_module(
    "tf-executor-tpu-v1-island-inlining",
    "Brings the functions of the nested TPU module back into their islands",
    inline,
);

fn outline(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    if ir.lookup(module, NESTED).is_some() {
        return Err(ir.error(module, format!("already has a symbol @{NESTED}")));
    }
    let is_for_tpu = |ir: &Ir, op| {
        ir.is(op, "tf.TPUReplicateMetadata") || ir.str_attr(op, DEVICE_TYPE) == Some("TPU")
    };
    let mut islands = Vec::new();
    for function in ir.functions(module) {
        if ir.remove_attr(function, SKIP_OUTLINING).is_none() {
            islands.extend(ir.find_all(function, ISLAND));
        }
    }
    islands.retain(|&island| ir.children(island).any(|op| is_for_tpu(ir, op)));
    let roots: Vec<Op> =
        islands.iter().flat_map(|&island| mentioned_functions(ir, island)).collect();
    let callees = ir.reachable_symbols(&roots);

    let attrs = ir.attrs(module).filtered(|name| name.starts_with("tf.")).with("sym_name", NESTED);
    let nested = new_module(ir, attrs, module);
    ir.add_symbol(module, nested);
    for (index, island) in islands.into_iter().enumerate() {
        outline_island(ir, island, nested, intern(&format!("{NESTED}_func{index}")));
    }
    for &callee in &callees {
        let copy = ir.clone_op(callee, &mut Mapping::default());
        ir.add_symbol(nested, copy);
    }
    let mut others = ir.functions(module);
    others.retain(|function| !callees.contains(function));
    let needed = ir.reachable_symbols(&others);
    callees
        .into_iter()
        .filter(|callee| !needed.contains(callee))
        .for_each(|callee| ir.erase(callee));
    Ok(())
}

fn outline_island(ir: &mut Ir, island: Op, nested: Op, name: Name) -> Option<()> {
    let region = ir.regions(island)[0];
    let (inputs, types) = (ir.captures(&[region]), ir.types(&returned(ir, island)));
    let function = outline_region(ir, region, &inputs, name)?;
    ir.set_attr(function, "sym_visibility", "nested");
    ir.add_symbol(nested, function);

    let body = ir.new_block(&[]);
    ir.insert_block(region, 0, body);
    let b = &mut Builder::at_end(ir, body);
    let callee = Attr::SymbolPath([NESTED, name].into());
    let call = b.build(super::outline::partitioned_call(callee, &inputs, &types));
    let results = b.results(call).to_vec();
    b.build(OpState::of("tf_executor.yield", &results));
    Some(())
}

fn inline(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let Some(nested) = ir.lookup(module, NESTED) else { return Ok(()) };
    for function in ir.functions(nested) {
        let mut name = intern(ir.symbol_name(function).unwrap_or_default());
        if ir.lookup(module, name).is_some() {
            while ir.lookup(module, name).or(ir.lookup(nested, name)).is_some() {
                name = intern(&format!("{name}_tpu"));
            }
            ir.rename_symbol(function, name);
        }
    }
    for call in ir.find_all(module, "tf.PartitionedCall") {
        let Some(Attr::SymbolPath(path)) = ir.attr(call, "f") else { continue };
        let [NESTED, name] = path[..] else { continue };
        let inlined =
            ir.lookup(nested, name).and_then(|callee| inline_call(ir, call, callee, false));
        inlined.ok_or_else(|| ir.error(call, format!("does not fit a function @{name}")))?;
    }
    for function in ir.functions(nested) {
        if ir.str_attr(function, "sym_visibility") != Some("nested") {
            ir.place(function, Position::Before(nested));
        }
    }
    ir.erase(nested);
    Ok(())
}
