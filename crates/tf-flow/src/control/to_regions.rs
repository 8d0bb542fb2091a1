//! From control flow that names functions to control flow with regions that call them.

use crate::calls::{CallSite, call};
use crate::support::annotations;
use tfmill_ir::{Builder, Ir, Op, OpState, Region, Result, Traits, Type, Value};
use tfmill_rewrite::{Pass, options};

options! {
    pub struct FunctionalToRegionsOptions {
        /// Make each loop condition yield its arguments after the predicate
        allow_passthrough_args: bool = false,
    }
}

pub static FUNCTIONAL_TO_REGIONS: Pass<FunctionalToRegionsOptions> = Pass::on_module(
    "tf-functional-control-flow-to-regions",
    "Turns If, Case and While into their region forms, whose regions call the functions",
    |ir, module, run| {
        let forward = run.options.allow_passthrough_args;
        ir.descendants(module).into_iter().try_for_each(|op| convert(ir, op, forward))
    },
);

const GENERATOR_FUNCTIONS: [&str; 3] = ["init_func", "next_func", "finalize_func"];

fn convert(ir: &mut Ir, op: Op, forward: bool) -> Result {
    let b = &mut Builder::before(ir, op);
    let state = match b.name(op) {
        "tf.If" | "tf.Case" => CallSite::of(b, op).map(|site| branches(b, &site)),
        "tf.While" => CallSite::of(b, op).and_then(|site| while_loop(b, &site, forward)),
        "tf.GeneratorDataset" => generator(b, op),
        _ => return Ok(()),
    };
    let state = state.ok_or_else(|| b.error(op, "names a function that is missing or unfit"))?;
    let inherent = b.lookup_def(state.name);
    let kept = b.attrs(op).filtered(|name| inherent.is_inherent(name));
    let state = state.attrs(annotations(b, op)).attrs(kept).results(&b.result_types(op));
    let converted = b.build(state);
    let results = ir.results(converted).to_vec();
    ir.replace(op, &results);
    Ok(())
}

fn branches(b: &mut Builder, site: &CallSite) -> OpState {
    let (selector, inputs) = (b.operands(site.op)[0], site.inputs(b).to_vec());
    let mut state = OpState::of("tf.CaseRegion", &[selector]);
    if b.is(site.op, "tf.If") {
        state = OpState::of("tf.IfRegion", &[to_bool(b, selector)]);
        for (attr, &function) in ["_then_func_name", "_else_func_name"].iter().zip(&site.functions)
        {
            state.attrs.set(attr, b.symbol_name(function).unwrap_or_default());
        }
    }
    for &function in &site.functions {
        let (region, block) = b.new_body(&[]);
        let results = call(&mut b.inside(block), function, &inputs);
        b.inside(block).build(OpState::of("tf.Yield", &results));
        state.regions.push(region);
    }
    state
}

fn while_loop(b: &mut Builder, site: &CallSite, forward: bool) -> Option<OpState> {
    let [cond, body] = site.functions[..].try_into().ok()?;
    let (inputs, _) = b.signature(cond);
    let (cond_region, block) = b.new_body(inputs);
    let args = b.args(block).to_vec();
    let predicate = *call(&mut b.inside(block), cond, &args).first()?;
    let mut yielded = vec![to_bool(&mut b.inside(block), predicate)];
    yielded.extend(args.into_iter().filter(|_| forward));
    b.inside(block).build(OpState::of("tf.Yield", &yielded));
    let state = OpState::of("tf.WhileRegion", b.operands(site.op));
    Some(state.region(cond_region).region(wrap(b, body)))
}

fn generator(b: &mut Builder, op: Op) -> Option<OpState> {
    let functions = GENERATOR_FUNCTIONS
        .map(|attr| b.resolve(op, attr).filter(|&function| b.has(function, Traits::FUNCTION)));
    let mut state = OpState::of("tf.GeneratorDatasetRegion", b.operands(op));
    for function in functions.into_iter().collect::<Option<Vec<_>>>()? {
        state.regions.push(wrap(b, function));
    }
    Some(state)
}

/// A region that passes its arguments to `function` and yields the results.
fn wrap(b: &mut Builder, function: Op) -> Region {
    let (inputs, _) = b.signature(function);
    let (region, block) = b.new_body(inputs);
    let args = b.args(block).to_vec();
    let results = call(&mut b.inside(block), function, &args);
    b.inside(block).build(OpState::of("tf.Yield", &results));
    region
}

fn to_bool(b: &mut Builder, value: Value) -> Value {
    let predicate = Type::tensor(&[], Type::BOOL);
    if b.ty(value) == predicate {
        return value;
    }
    b.emit_as(predicate, OpState::of("tf.ToBool", &[value]))
}
