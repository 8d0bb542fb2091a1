//! Computing once, when a model is loaded, what would be the same for every request.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Effect, Ir, Mapping, Op, OpState, Position, Value};
use tfmill_tf::saved_model::initializers;
use tfmill_tf_flow::analysis::may_be_written;
use tfmill_tf_flow::calls::mentioned_functions;
use tfmill_tf_flow::support::is_resource;

/// What makes two handles the same variable or table.
type Key = [Option<Attr>; 2];

fn key(ir: &Ir, op: Op) -> Option<Key> {
    let is_handle = matches!(ir.name(op), "tf.VarHandleOp" | "tf.HashTableV2");
    is_handle.then(|| ["container", "shared_name"].map(|name| ir.attr(op, name).cloned()))
}

fn may_change(ir: &Ir, handle: Value) -> bool {
    ir.uses(handle).iter().any(|used| {
        match ir.resolve(used.op, "f").filter(|_| ir.is(used.op, "tf.BatchFunction")) {
            Some(batched) => ir
                .function_args(batched)
                .get(used.index())
                .is_some_and(|&arg| may_be_written(ir, arg)),
            None => {
                ir.effect(used.op) != Effect::Read
                    || ir.results(used.op).iter().any(|&result| is_resource(ir, result))
            }
        }
    })
}

/// Adds `_tfrt_resource_init`, which the runtime calls after the model's own initializers.
pub(crate) fn hoist_invariant_ops(ir: &mut Ir, module: Op, fuses: bool) {
    let Some(top) = ir.body(module) else { return };
    let own = initializers(ir, module);
    let mut serving = ir.functions(module);
    serving.retain(|function| !own.contains(function));
    let handles = serving.iter().flat_map(|&function| ir.descendants(function));
    let changed = handles.filter(|&op| {
        key(ir, op).is_some() && ir.results(op).iter().any(|&handle| may_change(ir, handle))
    });
    let changed: FxHashSet<Key> = changed.filter_map(|op| key(ir, op)).collect();

    // What runs earlier, or is compiled as a whole, cannot fetch hoisted values.
    let mut apart = own;
    apart.extend(
        ["tf.XlaLaunch", "tf.XlaLaunchV2"]
            .into_iter()
            .flat_map(|name| ir.find_all(module, name))
            .flat_map(|op| mentioned_functions(ir, op)),
    );
    apart.extend(
        serving
            .iter()
            .filter(|&&function| !ir.find_all(function, "tf.TPUReplicateMetadata").is_empty()),
    );
    let apart = ir.reachable_symbols(&apart);

    let name = ir.unique_symbol_name(module, "_tfrt_resource_init");
    let init = ir.new_function(name, &[], &[], ir.loc(module).clone());
    ir.set_public(init, true);
    ir.place(init, Position::Start(top));
    let Some(body) = ir.body(init) else { return };
    let end = Builder::at_end(ir, body).build(OpState::new("func.return"));
    let mut count = 0;
    for function in serving.into_iter().filter(|function| !apart.contains(function)) {
        let ops = invariant_ops(ir, function, &changed);
        hoist(ir, &ops, end, &mut count, fuses);
    }
}

fn invariant_ops(ir: &Ir, function: Op, changed: &FxHashSet<Key>) -> Vec<Op> {
    let mut found = FxHashSet::default();
    let mut ops: Vec<Op> = ir.body(function).map_or(Vec::new(), |body| ir.ops(body).collect());
    ops.retain(|&op| {
        let is_constant = |&handle: &Value| {
            ir.defining_op(handle)
                .and_then(|op| key(ir, op))
                .is_some_and(|key| !changed.contains(&key))
        };
        let handles: Vec<Value> =
            ir.operands(op).iter().copied().filter(|&value| is_resource(ir, value)).collect();
        let is_repeatable = match ir.effect(op) {
            Effect::None => true,
            Effect::Read => {
                key(ir, op).is_some() || (!handles.is_empty() && handles.iter().all(is_constant))
            }
            Effect::Write => false,
        };
        is_repeatable
            && ir.dialect_name(op) == "tf"
            && ir.regions(op).is_empty()
            && ir.symbol_uses(op).is_empty()
            && ir
                .operands(op)
                .iter()
                .all(|&value| ir.defining_op(value).is_some_and(|def| found.contains(&def)))
            && found.insert(op)
    });
    ops
}

/// A hoisted value with its index and the op that gives it.
type Kept = (usize, Op, Value);

/// Moves `ops` before `end`, and fetches the results that other ops use. `count` numbers those.
fn hoist(ir: &mut Ir, ops: &[Op], end: Op, count: &mut usize, fuses: bool) {
    let Some(home) = ops.first().and_then(|&op| ir.block(op)) else { return };
    let hoisted: FxHashSet<Op> = ops.iter().copied().collect();
    let mut mapping = Mapping::default();
    let mut groups: Vec<(String, Vec<Kept>)> = Vec::new();
    for &op in ops {
        let device = crate::device(ir, op).to_string();
        let b = &mut Builder::before(ir, end);
        b.insert_copy(op, &mut mapping);
        for value in b.results(op).to_vec() {
            if b.users(value).all(|user| hoisted.contains(&user)) {
                continue;
            }
            let set = OpState::of("tf._TfrtSetResource", &[mapping.get(value)]).results(&[]);
            b.build(set.attr("index", *count).attr("device", device.as_str()));
            match groups.iter_mut().find(|group| fuses && group.0 == device) {
                Some(group) => group.1.push((*count, op, value)),
                None => groups.push((device.clone(), vec![(*count, op, value)])),
            }
            *count += 1;
        }
    }
    for (device, entries) in groups.into_iter().rev() {
        let listed = |name| -> Vec<Attr> {
            entries
                .iter()
                .map(|entry| ir.str_attr(entry.1, name).unwrap_or_default().into())
                .collect()
        };
        let (indices, values): (Vec<usize>, Vec<Value>) =
            entries.iter().map(|entry| (entry.0, entry.2)).unzip();
        let get =
            OpState::new("tf._TfrtGetResource").results(&ir.types(&values)).attr("device", device);
        let get = get
            .attr("indices", indices)
            .attr("container", listed("container"))
            .attr("shared_name", listed("shared_name"));
        let get = Builder::at_start(ir, home).build(get);
        values
            .into_iter()
            .zip(ir.results(get).to_vec())
            .for_each(|(old, new)| ir.replace_uses(old, new));
    }
    ops.iter().rev().for_each(|&op| ir.erase(op));
}
