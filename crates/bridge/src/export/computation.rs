//! Spelling a TPU function as the graph compiler wants it, for when that compiles it instead.

use crate::program;
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Attrs, Builder, Bytes, Ir, Loc, Name, Op, OpState, Result, Type, Value};
use tfmill_rewrite::{Pass, Run};
use tfmill_tf_flow::calls::{CallOrder, CallSite, mentioned_functions};

pub(super) static PREPARE: Pass = Pass::on_module(
    "prepare-tpu-computation-for-tf-export",
    "Turns a TPU function's shardings and host transfers into the ops and attributes of a graph",
    prepare,
);

const SHARDING: Name = "mhlo.sharding";

fn prepare(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    for op in ir.descendants(module) {
        let key = ir.str_attr(op, "key").unwrap_or_default().to_string();
        match ir.name(op) {
            "func.func" => shard_arguments(ir, op),
            "tf.XlaSendToHost" => ir.set_attr(op, "key", key + "_dtoh_0"),
            "tf.XlaRecvFromHost" => ir.set_attr(op, "key", key + "_htod_0"),
            "tf._XlaHostComputeMlir" if !ir.flag(op, "manual_sharding") => {
                convert_host_compute(ir, op)?
            }
            _ => {}
        }
    }
    chain_tokens(ir, module)
}

fn shard_arguments(ir: &mut Ir, function: Op) {
    let Some(first) = ir.body(function).and_then(|body| ir.first(body)) else { return };
    for (index, arg) in ir.function_args(function).to_vec().into_iter().enumerate() {
        let mut attrs = ir.arg_attrs(function, index).clone();
        if let Some(sharding) =
            attrs.remove(SHARDING).filter(|sharding| sharding.as_str() != Some(""))
        {
            let state = OpState::of("tf.XlaSharding", &[arg]).attr("sharding", sharding.clone());
            let ty = ir.ty(arg);
            let sharded =
                Builder::before(ir, first).emit_as(ty, state.attr("_XlaSharding", sharding));
            ir.replace_uses_if(arg, sharded, |ir, used| ir.result(used.op) != Some(sharded));
        }
        ir.set_arg_attrs(function, index, attrs);
    }
}

fn convert_host_compute(ir: &mut Ir, op: Op) -> Result {
    let text = ir.remove_attr(op, "host_mlir_module").and_then(|text| text.get::<Bytes>());
    if let Some(text) = text.filter(|text| !text.is_empty()) {
        let function = program::read_function(ir, &text, "host_func");
        let function = function.ok_or_else(|| ir.error(op, "needs a module with a @host_func"))?;
        let name = ir.add_symbol(op, function);
        connect(ir, function, op);
        ir.set_attr(op, "shape_inference_graph", Attr::Symbol(name));
    }
    let shapes: Vec<Attr> =
        ir.result_types(op).into_iter().map(|ty| Attr::shape(ty.shape())).collect();
    let added =
        Attrs::new().with("ancestors", Vec::<Attr>::new()).with("cost_estimate_ns", 1_000_000i64);
    let added = added.with("key", "").with("shapes", shapes).with("tpu_core", 0i64);
    ir.remove_attr(op, "manual_sharding");
    ir.edit_attrs(op, |attrs| attrs.extend(added));
    ir.rename(op, "tf.XlaHostCompute");
    Ok(())
}

/// Shape inference finds the ends of `function` by the keys of `exchange`.
fn connect(ir: &mut Ir, function: Op, exchange: Op) -> Option<()> {
    let (body, end) = (ir.body(function)?, ir.function_return(function)?);
    let transfer = |ir: &Ir, name, operands: &[Value], key| {
        Some(
            OpState::of(name, operands)
                .attr("key", ir.attr(exchange, key)?.clone())
                .attr("device_ordinal", 0i64),
        )
    };
    let args = ir.args(body).to_vec();
    let b = &mut Builder::at_start(ir, body);
    let key = OpState::new("tf._XlaCompileMlirPlaceholderProgramKey");
    let key = b.emit_as(Type::tensor(&[3], Type::string()), key);
    let receive =
        b.build(transfer(b, "tf._XlaRecvAtHost", &[key], "send_key")?.results(&b.types(&args)));
    args.into_iter()
        .zip(ir.results(receive).to_vec())
        .for_each(|(arg, copy)| ir.replace_uses(arg, copy));
    let send =
        transfer(ir, "tf._XlaSendFromHost", &[ir.operands(end), &[key]].concat(), "recv_key")?;
    Builder::before(ir, end).build(send.results(&[]));
    Some(())
}

/// Each op that talks to the host, or holds or calls one, names the one before it in its block.
fn chain_tokens(ir: &mut Ir, module: Op) -> Result {
    let mut talking: FxHashSet<Op> = FxHashSet::default();
    for function in CallOrder::of(ir, module).callees_first {
        for op in ir.descendants_post_order(function).into_iter().chain([function]) {
            let is_transfer = matches!(
                ir.name(op),
                "tf.XlaHostCompute" | "tf.XlaSendToHost" | "tf.XlaRecvFromHost"
            );
            if !is_transfer
                && !ir
                    .children(op)
                    .chain(mentioned_functions(ir, op))
                    .any(|part| talking.contains(&part))
            {
                continue;
            }
            let passes_tokens = CallSite::of(ir, op).is_some()
                || matches!(
                    ir.name(op),
                    "tf.CaseRegion" | "tf.IfRegion" | "tf.WhileRegion" | "tf.XlaCallModule"
                );
            if !is_transfer && !passes_tokens && ir.dialect_name(op) == "tf" {
                return Err(ir.error(op, "cannot run ops that talk to the host"));
            }
            talking.insert(op);
            if op != function {
                let mut earlier =
                    std::iter::successors(ir.previous(op), |&other| ir.previous(other));
                let token = earlier
                    .find(|other| talking.contains(other))
                    .and_then(|other| ir.loc(other).node_name());
                let token = Attr::from(token.unwrap_or("_xla_token_arg_node"));
                let name = format!("{}_{}", ir.name(op).trim_start_matches("tf."), talking.len());
                ir.set_attr(op, "_xla_token_input_nodes", vec![token]);
                ir.set_attr(op, "_xla_original_oc_node_name", name.as_str());
                ir.set_loc(op, Loc::named(name));
            }
        }
    }
    Ok(())
}
