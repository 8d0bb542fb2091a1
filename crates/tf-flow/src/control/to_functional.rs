//! From control flow with regions to control flow that names functions.

use super::{outline_region, sink_constants};
use crate::calls::symbol;
use crate::support::annotations;
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Block, Builder, Ir, Op, OpState, Position, Result, Value, require};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type;

pub static REGIONS_TO_FUNCTIONAL: Pass = Pass::on_module(
    "tf-region-control-flow-to-functional",
    "Turns IfRegion, CaseRegion and WhileRegion into ops that name functions",
    |ir, module, _| {
        let mut namer = Namer::default();
        let ops = ir.descendants_post_order(module);
        ops.into_iter().try_for_each(|op| convert(ir, op, &mut namer))
    },
);

fn convert(ir: &mut Ir, op: Op, namer: &mut Namer) -> Result {
    let state = match ir.name(op) {
        "tf.IfRegion" => if_op(ir, op, namer),
        "tf.CaseRegion" => case_op(ir, op, namer),
        "tf.WhileRegion" => while_op(ir, op, namer),
        "tf.GeneratorDatasetRegion" => generator_op(ir, op, namer),
        _ => return Ok(()),
    };
    let mut state =
        state.ok_or_else(|| ir.error(op, "has regions that no function can express"))?;
    let functional = ir.lookup_def(state.name);
    state.attrs.extend(annotations(ir, op).filtered(|name| !ir.def(op).is_inherent(name)));
    state.attrs.extend(ir.attrs(op).filtered(|name| functional.is_inherent(name)));
    if state.name != "tf.GeneratorDataset" {
        // Constants that were sunk or captured are no longer evident to XLA without this.
        state.attrs.set("_xla_propagate_compile_time_consts", true);
    }
    let mut types = ir.result_types(op);
    types.extend(state.results.take().unwrap_or_default());
    let converted = Builder::before(ir, op).build(state.results(&types));
    let predicate = ir.operand(op, 0).and_then(|value| ir.defined_by(value, "tf.ToBool"));
    let results = ir.results(converted).to_vec();
    ir.replace(op, &results);
    if let Some(to_bool) = predicate.filter(|&op| ir.is_unused(op)) {
        ir.erase(to_bool);
    }
    Ok(())
}

fn if_op(ir: &mut Ir, op: Op, namer: &mut Namer) -> Option<OpState> {
    let mut predicate = ir.operand(op, 0)?;
    if let Some(to_bool) = ir.defined_by(predicate, "tf.ToBool") {
        predicate = ir.operand(to_bool, 0)?;
    }
    let calls = [0, 1].map(|index| only_call(ir, ir.region_body(op, index)?, false));
    let (functions, inputs) = match calls {
        [Some((then, inputs)), Some((otherwise, same))] if inputs == same => {
            (vec![then, otherwise], inputs)
        }
        _ => {
            let stem = namer.stem(ir, op);
            let names = ["then", "else"].map(|side| {
                let given = ir.str_attr(op, &format!("_{side}_func_name"));
                given.filter(|name| !name.is_empty()).map_or(format!("{stem}_{side}"), String::from)
            });
            let (functions, captures) = namer.outline(ir, op, &names)?;
            (symbols(ir, &functions), captures)
        }
    };
    let state = OpState::of("tf.If", &[&[predicate], &inputs[..]].concat());
    Some(state.attrs(["then_branch", "else_branch"].into_iter().zip(functions).collect()))
}

fn case_op(ir: &mut Ir, op: Op, namer: &mut Namer) -> Option<OpState> {
    let stem = namer.stem(ir, op);
    let names: Vec<_> = (0..ir.regions(op).len()).map(|i| format!("{stem}_branch{i}")).collect();
    let (functions, captures) = namer.outline(ir, op, &names)?;
    let state = OpState::of("tf.Case", &[ir.operands(op), &captures].concat());
    Some(state.attr("branches", symbols(ir, &functions)))
}

/// The state's results are those that the loop gains: one for each captured value.
fn while_op(ir: &mut Ir, op: Op, namer: &mut Namer) -> Option<OpState> {
    let (cond, body) = (ir.region_body(op, 0)?, ir.region_body(op, 1)?);
    let forwarded = ir.yielded(cond).get(1..)?;
    require!(forwarded.is_empty() || forwarded == ir.args(cond));
    ir.retain_operands(ir.last(cond)?, |index| index == 0);

    let (functions, captures) = match (wrapped(ir, cond, true), wrapped(ir, body, false)) {
        (Some(cond), Some(body)) => (vec![cond, body], Vec::new()),
        _ => {
            let stem = namer.stem(ir, op);
            let names = ["cond", "body"].map(|part| format!("{stem}_{part}"));
            let (functions, captures) = namer.outline(ir, op, &names)?;
            for index in ir.operands(op).len()..ir.args(body).len() {
                ir.add_operand(ir.last(body)?, ir.args(body)[index]);
            }
            ir.sync_signature(functions[1]);
            (symbols(ir, &functions), captures)
        }
    };
    let state = OpState::of("tf.While", &[ir.operands(op), &captures].concat());
    let state = state.attrs(["cond", "body"].into_iter().zip(functions).collect());
    Some(state.results(&ir.types(&captures)))
}

fn generator_op(ir: &mut Ir, op: Op, namer: &mut Namer) -> Option<OpState> {
    let regions = ir.regions(op).to_vec();
    sink_constants(ir, &regions);
    require!(ir.captures(&regions).is_empty());
    let mut state = OpState::of("tf.GeneratorDataset", ir.operands(op));
    let stem = namer.stem(ir, op);
    for (attr, region) in ["init_func", "next_func", "finalize_func"].into_iter().zip(regions) {
        let function = wrapped(ir, ir.entry(region)?, false).or_else(|| {
            let name = format!("{stem}_{}", attr.trim_end_matches("_func"));
            let function = outline_region(ir, region, &[], &name)?;
            namer.place(ir, op, function)?;
            Some(symbol(ir, function))
        })?;
        state.attrs.set(attr, function);
    }
    Some(state)
}

fn symbols(ir: &Ir, functions: &[Op]) -> Vec<Attr> {
    functions.iter().map(|&function| symbol(ir, function)).collect()
}

/// The function to which `block` does nothing but pass its arguments.
fn wrapped(ir: &Ir, block: Block, is_predicate: bool) -> Option<Attr> {
    let (callee, inputs) = only_call(ir, block, is_predicate)?;
    (inputs == ir.args(block)).then_some(callee)
}

/// The callee and its inputs, if `block` only refines types, makes one call and yields its results.
fn only_call(ir: &Ir, block: Block, is_predicate: bool) -> Option<(Attr, Vec<Value>)> {
    let mut yielded = ir.yielded(block);
    let mut call = ir.previous(ir.last(block)?)?;
    if is_predicate && ir.is(call, "tf.ToBool") && ir.results(call) == yielded {
        yielded = ir.operands(call);
        call = ir.previous(call)?;
    }
    require!(ir.is(call, "func.call") && ir.results(call) == yielded);
    let keeps_value = |op: Op| {
        let types = ir.operand(op, 0).map(|input| ir.ty(input)).zip(ir.result_type(op));
        ir.is(op, "tf.Cast") && types.is_some_and(|(from, to)| data_type::are_compatible(from, to))
    };
    require!(ir.ops(block).take_while(|&op| op != call).all(keeps_value));
    let uncast = |&value: &Value| {
        let cast = ir.defining_op(value).filter(|&op| ir.block(op) == Some(block))?;
        ir.operand(cast, 0)
    };
    let source = |&input: &Value| std::iter::successors(Some(input), uncast).last();
    let inputs = ir.operands(call).iter().filter_map(source).collect();
    Some((ir.attr(call, "callee")?.clone(), inputs))
}

/// Names new functions as TensorFlow does.
#[derive(Default)]
struct Namer {
    stems: FxHashMap<String, usize>,
    collisions: usize,
}

impl Namer {
    fn stem(&mut self, ir: &Ir, op: Op) -> String {
        let stem = ir.loc(op).node_name().unwrap_or(ir.name(op));
        let count = self.stems.entry(stem.to_string()).or_default();
        *count += 1;
        if *count == 1 { stem.to_string() } else { format!("{stem}{}", *count - 1) }
    }

    /// Makes a function of each region of `op`. Returns them, and the values that they all take
    /// after their own arguments.
    fn outline(&mut self, ir: &mut Ir, op: Op, names: &[String]) -> Option<(Vec<Op>, Vec<Value>)> {
        let regions = ir.regions(op).to_vec();
        sink_constants(ir, &regions);
        let captures = ir.captures(&regions);
        let mut functions = Vec::new();
        for (region, name) in regions.into_iter().zip(names) {
            let function = outline_region(ir, region, &captures, name)?;
            self.place(ir, op, function)?;
            functions.push(function);
        }
        Some((functions, captures))
    }

    fn place(&mut self, ir: &mut Ir, user: Op, function: Op) -> Option<()> {
        let wanted = ir.symbol_name(function)?.to_string();
        let mut name = wanted.clone();
        while ir.lookup(user, &name).is_some() {
            name = format!("{wanted}_{}", self.collisions);
            self.collisions += 1;
        }
        ir.set_attr(function, "sym_name", name);
        ir.place(function, Position::Start(ir.body(ir.symbol_table(user))?));
        Some(())
    }
}
