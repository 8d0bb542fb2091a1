//! The custom calls by which exporters write composites.
//!
//! PyTorch's exporter passes each input and output of a composite through a `mark_tensor`, which
//! changes nothing. The ops between the marks of one composite are its decomposition.

use rustc_hash::FxHashSet;
use serde_json::Value as Json;
use tfmill_ir::{
    Attr, Attrs, Builder, Effect, Ir, Mapping, Op, OpState, Tensor, Value, intern, require,
};
use tfmill_rewrite::Pass;

const CUSTOM_CALL: &str = "stablehlo.custom_call";

pub static CALLS_TO_COMPOSITES: Pass = Pass::on_functions(
    "stablehlo-custom-call-legalize-composite",
    "Turns each custom call of stablehlo.composite into a composite",
    |ir, function, _| {
        ir.find_all(function, CUSTOM_CALL).into_iter().for_each(|op| _ = as_composite(ir, op));
        Ok(())
    },
);

pub static BUILD_COMPOSITES: Pass = Pass::on_functions(
    "build-stablehlo-composite",
    "Makes a composite of the ops between each set of mark_tensor calls, and removes the marks",
    |ir, function, _| {
        for marks in groups(ir, function) {
            outline(ir, &marks);
            marks.iter().for_each(|mark| ir.replace(mark.op, &[mark.operand(ir)]));
        }
        Ok(())
    },
);

fn composite(operands: &[Value], name: Attr, attrs: Attrs, decomposition: Attr) -> OpState {
    let state = OpState::of("stablehlo.composite", operands).attr("name", name);
    let state = state.attr("decomposition", decomposition);
    if attrs.is_empty() { state } else { state.attr("composite_attributes", attrs) }
}

fn as_composite(ir: &mut Ir, op: Op) -> Option<()> {
    require!(ir.str_attr(op, "call_target_name")? == "stablehlo.composite");
    let config: Attrs = ir.get(op, "composite.backend_config")?;
    let [callee] = ir.attr(op, "called_computations")?.as_array()? else { return None };
    let attrs = config.get("attributes").map_or(Some(Attrs::new()), Attr::get)?;
    let name = config.get("name")?.as_str()?.into();
    let state = composite(ir.operands(op), name, attrs, Attr::Symbol(callee.as_symbol()?));
    let state = state.results(&ir.result_types(op));
    let made = Builder::before(ir, op).build(state);
    let results = ir.results(made).to_vec();
    ir.replace(op, &results);
    Some(())
}

struct Mark {
    op: Op,
    /// Has `name`, `id`, `pos`, `is_input` and `attr`.
    config: Json,
}

impl Mark {
    fn of(ir: &Ir, op: Op) -> Option<Mark> {
        require!(ir.is(op, CUSTOM_CALL) && ir.str_attr(op, "call_target_name")? == "mark_tensor");
        require!(ir.operands(op).len() == 1 && ir.operand_types(op) == ir.result_types(op));
        let config = serde_json::from_str(ir.str_attr(op, "backend_config")?).ok()?;
        Some(Mark { op, config })
    }

    fn operand(&self, ir: &Ir) -> Value {
        ir.operands(self.op)[0]
    }
}

/// The marks of each composite. An inner one ends before the one around it, and so comes first.
fn groups(ir: &Ir, function: Op) -> Vec<Vec<Mark>> {
    let mut groups = std::collections::BTreeMap::<String, (usize, Vec<Mark>)>::new();
    let marks = ir.find_all(function, CUSTOM_CALL).into_iter().filter_map(|op| Mark::of(ir, op));
    for (place, mark) in marks.enumerate() {
        let group =
            groups.entry(format!("{} {}", mark.config["name"], mark.config["id"])).or_default();
        group.0 = place;
        group.1.push(mark);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group.0);
    groups.into_iter().map(|group| group.1).collect()
}

/// The marks of the inputs or of the outputs, if there is one for each position.
fn side(marks: &[Mark], is_input: bool) -> Option<Vec<&Mark>> {
    let mut side: Vec<_> = marks.iter().filter(|it| it.config["is_input"] == is_input).collect();
    side.sort_by_key(|mark| mark.config["pos"].as_u64());
    side.iter().enumerate().all(|(position, mark)| mark.config["pos"] == position).then_some(side)
}

/// The ops that compute `outputs` from `inputs` alone, in their order.
fn between(ir: &Ir, inputs: &[Value], outputs: &[Value], marks: &[Mark]) -> Option<Vec<Op>> {
    let (block, mut found, mut pending) =
        (ir.block(marks[0].op), FxHashSet::default(), outputs.to_vec());
    require!(marks.iter().all(|mark| ir.block(mark.op) == block));
    while let Some(value) = pending.pop() {
        if inputs.contains(&value) {
            continue;
        }
        let op = ir
            .defining_op(value)
            .filter(|&op| ir.block(op) == block && Mark::of(ir, op).is_none())?;
        if found.insert(op) {
            pending.extend(ir.operands(op).iter().chain(&ir.captures(ir.regions(op))));
        }
    }
    // An op that others need too is computed twice, which only a pure one may be.
    let is_inside = |user: Op| found.contains(&user) || marks.iter().any(|mark| mark.op == user);
    let is_private = |op: Op| ir.results(op).iter().all(|&result| ir.users(result).all(is_inside));
    let has_effect = |&op: &Op| ir.effect(op) != Effect::None;
    let is_shared = |&op: &Op| !is_private(op) && !ir.operands(op).is_empty();
    require!(!(found.iter().any(has_effect) && found.iter().any(is_shared)));
    let mut ops: Vec<Op> = found.into_iter().collect();
    ops.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
    Some(ops)
}

/// Marks that enclose no whole function are left without a composite.
fn outline(ir: &mut Ir, marks: &[Mark]) -> Option<()> {
    let (ins, outs) = (side(marks, true)?, side(marks, false)?);
    let first = marks.iter().find(|mark| mark.config["is_input"] == false)?;
    let name = first.config["name"].as_str()?;
    let stated = outs.iter().find_map(|mark| mark.config["attr"].as_object());
    let entry = |(key, value): (&String, &Json)| Some((intern(key), attribute(value)?));
    let attrs: Attrs = stated.into_iter().flatten().map(entry).collect::<Option<_>>()?;
    let inputs: Vec<Value> = ins.iter().filter_map(|mark| ir.result(mark.op)).collect();
    let outputs: Vec<Value> = outs.iter().map(|mark| mark.operand(ir)).collect();
    let ops = between(ir, &inputs, &outputs, marks)?;
    require!(ins.iter().all(|mark| ir.is_before(mark.op, first.op)));

    let (takes, gives, loc) = (ir.types(&inputs), ir.types(&outputs), ir.loc(first.op).clone());
    let function = ir.new_function(&format!("{name}.impl"), &takes, &gives, loc);
    let symbol = ir.add_symbol(first.op, function);
    let (body, mut mapping) = (ir.body(function)?, Mapping::default());
    mapping.insert_all(&inputs, ir.args(body));
    let mut b = Builder::at_end(ir, body);
    ops.iter().for_each(|&op| _ = b.insert_copy(op, &mut mapping));
    let results: Vec<Value> = outputs.iter().map(|&value| mapping.get(value)).collect();
    b.build(OpState::of("func.return", &results).results(&[]));

    let state = composite(&inputs, name.into(), attrs, Attr::Symbol(symbol)).results(&gives);
    let made = Builder::before(ir, first.op).build(state);
    for (mark, result) in outs.iter().zip(ir.results(made).to_vec()) {
        ir.set_operand(mark.op, 0, result);
    }
    for op in ops.into_iter().rev() {
        if ir.is_unused(op) {
            ir.erase(op);
        }
    }
    Some(())
}

fn attribute(value: &Json) -> Option<Attr> {
    Some(match value {
        Json::Bool(flag) => (*flag).into(),
        Json::String(text) => text.as_str().into(),
        Json::Number(number) => {
            number.as_i64().map(Attr::from).or(number.as_f64().map(Attr::from))?
        }
        Json::Array(items) => match items.iter().map(Json::as_i64).collect::<Option<Vec<_>>>() {
            Some(integers) => Tensor::vector(integers).into(),
            None => items.iter().map(attribute).collect::<Option<Vec<_>>>()?.into(),
        },
        Json::Null | Json::Object(_) => return None,
    })
}
