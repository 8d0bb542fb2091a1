//! Keeping threads from contending for the reference count of one tensor.
//!
//! The runtime runs a *stream* of ops on one thread. Each op is taken to be started by the input that
//! is ready last, which makes a tree. The ops that one op starts are bundled until a bundle is worth a
//! thread. The heaviest bundle, and what is left over, go on in the stream of the op itself.

use crate::syntax::Kind::Tensor;
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Op, OpState, Position, Value};
use tfmill_rewrite::Pass;

pub(crate) static COPY_SHARED_TENSORS: Pass = Pass::on_functions(
    "tfrt-insert-fallback-tensor-copy",
    "Gives each thread its own copy of a small tensor that many kernels take",
    |ir, function, _| {
        let streams = streams(ir, function);
        let results = ir.children(function).flat_map(|op| ir.results(op).to_vec());
        for value in ir.function_args(function).iter().copied().chain(results).collect::<Vec<_>>() {
            copy_for_streams(ir, function, value, &streams);
        }
        Ok(())
    },
);

/// With fewer uses, a copy costs more than the contention.
const LEAST_USES: usize = 16;

/// For each op, one op of its stream that stands for all. The function stands for the first stream.
type Streams = FxHashMap<Op, Op>;

fn streams(ir: &Ir, function: Op) -> Streams {
    let threshold =
        ir.ancestors(function).find_map(|op| ir.get(op, "tfrt.cost_threshold")).unwrap_or(1);
    let cost = |op| ir.get::<i64>(op, "_tfrt_cost").unwrap_or(1);
    let ops: Vec<Op> = [function].into_iter().chain(ir.children(function)).collect();

    let mut ready: FxHashMap<Op, i64> = FxHashMap::default();
    let mut started: FxHashMap<Op, Vec<Op>> = FxHashMap::default();
    for &op in &ops[1..] {
        let inputs = ir.operands(op).iter().filter_map(|&value| ir.defining_op(value));
        let last =
            inputs.filter_map(|input| Some((input, *ready.get(&input)?))).max_by_key(|it| it.1);
        let (starter, time) = last.unwrap_or((function, 0));
        ready.insert(op, time.saturating_add(cost(op)));
        started.entry(starter).or_default().push(op);
    }

    let mut weights: FxHashMap<Op, i64> = FxHashMap::default();
    let mut joins: FxHashMap<Op, Op> = FxHashMap::default();
    for &op in ops.iter().rev() {
        let mut full = Vec::new();
        let mut open: Option<(Op, i64)> = None;
        for &next in started.get(&op).into_iter().flatten() {
            let (leader, weight) =
                open.take_if(|_| weights[&next] < threshold).unwrap_or((next, 0));
            joins.insert(next, leader);
            match weight.saturating_add(weights[&next]) {
                weight if weight < threshold => open = Some((leader, weight)),
                weight => full.push((leader, weight)),
            }
        }
        let mut weight = cost(op);
        for (leader, more) in full.into_iter().max_by_key(|bundle| bundle.1).into_iter().chain(open)
        {
            joins.insert(leader, op);
            weight = weight.saturating_add(more);
        }
        weights.insert(op, weight);
    }

    let mut streams = Streams::default();
    for op in ops {
        let joined = joins.get(&op).and_then(|earlier| streams.get(earlier));
        streams.insert(op, joined.copied().unwrap_or(op));
    }
    streams
}

fn copy_for_streams(ir: &mut Ir, function: Op, value: Value, streams: &Streams) -> Option<()> {
    let mut uses = ir.uses(value).to_vec();
    uses.retain(|used| ir.name(used.op).starts_with("tfrt_fallback_async.executeop"));
    tfmill_ir::require!(ir.ty(value) == Tensor.ty() && uses.len() >= LEAST_USES);
    let producer = ir.defining_op(value);
    let home = streams.get(&producer.unwrap_or(function))?;
    let at = producer.map_or(Position::Start(ir.body(function)?), Position::After);
    let mut copies: FxHashMap<Op, Value> = FxHashMap::default();
    for used in uses {
        if let Some(&stream) = streams.get(&used.op).filter(|&stream| stream != home) {
            let copy = *copies.entry(stream).or_insert_with(|| {
                let copy = OpState::of("tfrt_fallback_async.copy_if_small", &[value]);
                Builder::new(ir, at).emit_as(Tensor.ty(), copy.attr("_tfrt_cost", 1i64))
            });
            ir.set_operand(used.op, used.index(), copy);
        }
    }
    Some(())
}
