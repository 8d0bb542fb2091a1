//! Ops that stand for a call: composites, and callbacks into TensorFlow.

use tfmill_hlo::spec;
use tfmill_ir::{Attr, Attrs, Op, OpState, Value, intern, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tf::expr::{Results, Site};

pub static EXPAND_CALLS: Pass = Pass::on_module(
    "stablehlo-expand-calls",
    "Turns composites and callbacks into plain calls, or into the CHLO op that they stand for",
    |ir, module, _| Greedy::conversion(&[RULES]).run(ir, module),
);

const RULES: &[Rule] = rules![
    "stablehlo.composite" | "mhlo.composite" => named_composite,
    "stablehlo.composite" | "mhlo.composite" => composite,
    "stablehlo.custom_call" | "mhlo.custom_call" => named_call,
    "stablehlo.custom_call" | "mhlo.custom_call" => callback,
    "stablehlo.custom_call" | "mhlo.custom_call" => window_call,
];

/// The CHLO ops that have a better `tf` op than their decomposition.
const KEPT: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh", "tan",
    "top_k",
];

fn replace_by(rw: &mut Rewriter, op: Op, state: OpState) -> Option<Vec<Value>> {
    let state =
        OpState { operands: rw.operands(op).to_vec(), ..state }.results(&rw.result_types(op));
    let new = rw.build(state);
    Some(rw.results(new).to_vec())
}

fn as_chlo(rw: &mut Rewriter, op: Op, mnemonic: &str, attrs: Attrs) -> Option<Vec<Value>> {
    require!(KEPT.contains(&mnemonic));
    let name = intern(&format!("chlo.{mnemonic}"));
    let spec = spec::lookup(name)?;
    require!(
        spec.operands == Some(rw.operands(op).len()) && spec.results == Some(rw.results(op).len())
    );
    require!(spec.attrs.iter().all(|attr| attrs.contains(attr.name)));
    require!(attrs.get("largest").is_none_or(|largest| largest.get() == Some(true)));
    replace_by(rw, op, OpState::new(name).attrs(attrs))
}

fn named_composite(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let name: String = rw.get(op, "name")?;
    let attrs = rw.get(op, "composite_attributes").unwrap_or_default();
    as_chlo(rw, op, name.strip_prefix("chlo.")?, attrs)
}

/// Older exports wrap the same ops in custom calls.
fn named_call(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let name = rw.str_attr(op, "call_target_name")?.replace("topk", "top_k");
    let attrs = rw.get(op, "mhlo.attributes").unwrap_or_default();
    as_chlo(rw, op, name.strip_prefix("mhlo.")?, attrs)
}

fn composite(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let callee = rw.attr(op, "decomposition")?.clone();
    rw.body(rw.resolve(op, "decomposition")?)?;
    replace_by(rw, op, OpState::new("func.call").attr("callee", callee))
}

/// JAX has a call for a reduction over windows whose sizes are computed.
fn window_call(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    require!(rw.str_attr(op, "call_target_name")? == "stablehlo.dynamic_reduce_window");
    let callee = rw.attr(op, "called_computations")?.as_array()?.first()?.clone();
    let (inputs, outputs) = rw.signature(rw.lookup(op, callee.as_symbol()?)?);
    Site::at(rw, op, |site| {
        let window = site.graph.op("stablehlo.dynamic_reduce_window", &site.operands());
        let window = window.region(inputs, "stablehlo.return", |args| {
            site.graph.op("func.call", args).attr("callee", callee).emit_all(outputs)
        });
        Some(window.emit_all(&site.types()).values())
    })
}

fn callback(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let callee = rw.attr(op, "tf.backend_config")?.as_dict()?.get("called_func")?;
    let (Attr::Symbol(callee) | Attr::Func(callee, _)) = callee.clone() else { return None };
    require!(rw.operands(op).iter().all(|&value| rw.ty(value).is_tensor()));
    replace_by(rw, op, OpState::new("tf.LegacyCall").attr("f", Attr::Symbol(callee)))
}
