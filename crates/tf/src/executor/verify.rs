//! What makes a graph and its nodes well formed.

use tfmill_ir::{Ir, Op, Result, Type, Value, bail, ensure};

use super::{control_of, is_control, sink_of, split_controls, token};
use crate::data_type::{deref, is_ref};

pub(super) fn parent(ir: &Ir, op: Op, name: &str) -> Result {
    ensure!(
        ir.parent(op).is_some_and(|parent| ir.is(parent, name)),
        "must be directly inside a {name}"
    );
    Ok(())
}

/// What holds for every op of a graph.
pub(super) fn node(ir: &Ir, op: Op) -> Result {
    parent(ir, op, "tf_executor.graph")?;
    let (_, controls) = split_controls(ir, ir.operands(op));
    ensure!(
        controls.iter().all(|&value| is_control(ir, value)),
        "has data operands after a control"
    );
    ensure!(ir.results(op).is_empty() || control_of(ir, op).is_some(), "must give a control last");
    Ok(())
}

/// Checks a node that takes `count` data operands.
fn node_with(ir: &Ir, op: Op, count: usize) -> Result {
    let found = split_controls(ir, ir.operands(op)).0.len();
    ensure!(found == count, "has {found} data operands instead of {count}");
    node(ir, op)
}

/// The terminator of an op's one block.
fn terminator(ir: &Ir, op: Op, name: &str) -> Result<Op> {
    let &[body] = ir.blocks(ir.regions(op)[0]) else { bail!("needs exactly one block") };
    ensure!(ir.args(body).is_empty(), "takes no block arguments");
    match ir.last(body) {
        None => bail!("has an empty block"),
        Some(last) if ir.is(last, name) => Ok(last),
        Some(last) => Err(ir.error(last, format_args!("ends a block that must end in {name}"))),
    }
}

pub(super) fn graph(ir: &Ir, graph: Op) -> Result {
    terminator(ir, graph, "tf_executor.fetch")?;
    let is_foreign =
        |&op: &Op| ir.dialect_name(op) != "tf_executor" || ir.is(op, "tf_executor.graph");
    match ir.children(graph).find(is_foreign) {
        Some(op) => Err(ir.error(op, "must be inside an island, not directly inside a graph")),
        None => Ok(()),
    }
}

pub(super) fn fetch(ir: &Ir, graph: Op) -> Result {
    let fetch = terminator(ir, graph, "tf_executor.fetch")?;
    passes_out(ir, fetch, split_controls(ir, ir.operands(fetch)).0, ir.results(graph))
}

pub(super) fn island(ir: &Ir, island: Op) -> Result {
    node_with(ir, island, 0)?;
    terminator(ir, island, "tf_executor.yield").map(drop)
}

pub(super) fn yielded(ir: &Ir, island: Op) -> Result {
    let terminator = terminator(ir, island, "tf_executor.yield")?;
    if ir.operands(terminator).iter().any(|&value| is_control(ir, value)) {
        return Err(ir.error(terminator, "cannot yield a control"));
    }
    let results = ir.results(island);
    passes_out(ir, terminator, ir.operands(terminator), &results[..results.len() - 1])
}

fn passes_out(ir: &Ir, terminator: Op, values: &[Value], results: &[Value]) -> Result {
    if values.len() != results.len() {
        let (given, wanted) = (values.len(), results.len());
        return Err(
            ir.error(terminator, format_args!("passes on {given} values for {wanted} results"))
        );
    }
    let mut pairs = ir.types(values).into_iter().zip(ir.types(results));
    match pairs.find(|&(value, result)| deref(value).refine(deref(result)).is_none()) {
        Some((value, result)) => {
            Err(ir.error(terminator, format_args!("passes on {value} as {result}")))
        }
        None => Ok(()),
    }
}

/// Checks that a tensor of type `from` could come out as one of type `to`.
fn flows(from: Type, to: Type) -> Result {
    let element = |ty: Type| {
        (deref(ty).dialect_name(), deref(ty).dialect_name().is_none().then(|| deref(ty).element()))
    };
    let broadcasts = match (from.shape(), to.shape()) {
        (Some(from), Some(to)) => {
            from.iter().rev().zip(to.iter().rev()).all(|(&a, &b)| a == b || a.min(b) <= 1)
        }
        _ => true,
    };
    let fits = from.is_tensor() == to.is_tensor() && element(from) == element(to) && broadcasts;
    ensure!(fits && (is_ref(from) || !is_ref(to)), "cannot pass on {from} as {to}");
    Ok(())
}

fn flows_to_outputs(ir: &Ir, op: Op) -> Result {
    let (outputs, _) = split_controls(ir, ir.results(op));
    outputs.iter().try_for_each(|&output| flows(ir.ty(ir.operands(op)[0]), ir.ty(output)))
}

fn tensor_of(ir: &Ir, value: Value, element: Type, role: &str) -> Result {
    let ty = ir.ty(value);
    ensure!(
        ty.is_tensor() && deref(ty).element() == element,
        "needs a tensor of {element} as its {role}, not {ty}"
    );
    Ok(())
}

pub(super) fn switch(ir: &Ir, op: Op) -> Result {
    node_with(ir, op, 2)?;
    tensor_of(ir, ir.operands(op)[1], Type::BOOL, "predicate")?;
    flows_to_outputs(ir, op)
}

pub(super) fn switch_n(ir: &Ir, op: Op) -> Result {
    node_with(ir, op, 2)?;
    tensor_of(ir, ir.operands(op)[1], Type::I32, "index")?;
    let outputs = ir.results(op).len() - 1;
    ensure!(
        ir.get(op, "num_outs") == Some(outputs),
        "has {outputs} outputs, which 'num_outs' does not say"
    );
    ensure!(ir.ty(ir.operands(op)[0]).is_tensor(), "switches only tensors");
    flows_to_outputs(ir, op)
}

pub(super) fn merge(ir: &Ir, op: Op) -> Result {
    node(ir, op)?;
    let (inputs, output) = (split_controls(ir, ir.operands(op)).0, ir.ty(ir.results(op)[0]));
    ensure!(!inputs.is_empty(), "needs a data operand");
    ensure!(output.is_tensor(), "merges only tensors");
    tensor_of(ir, ir.results(op)[1], Type::I32, "second result")?;
    inputs.iter().try_for_each(|&input| flows(ir.ty(input), output))
}

pub(super) fn forwarder(ir: &Ir, op: Op) -> Result {
    node_with(ir, op, 1)?;
    flows_to_outputs(ir, op)
}

pub(super) fn loop_cond(ir: &Ir, op: Op) -> Result {
    forwarder(ir, op)?;
    tensor_of(ir, ir.operands(op)[0], Type::BOOL, "input")
}

pub(super) fn control_trigger(ir: &Ir, op: Op) -> Result {
    node_with(ir, op, 0)
}

pub(super) fn source(ir: &Ir, op: Op) -> Result {
    node(ir, op)?;
    ensure!(ir.ty(ir.results(op)[1]) == token(), "must give a token second");
    let sink = sink_of(ir, op).filter(|&sink| ir.is(sink, "tf_executor.NextIteration.Sink"));
    ensure!(sink.is_some(), "needs exactly one user of its token, a sink");
    Ok(())
}

pub(super) fn sink(ir: &Ir, op: Op) -> Result {
    node_with(ir, op, 2)?;
    let source = ir.defined_by(ir.operands(op)[0], "tf_executor.NextIteration.Source");
    let output = source.and_then(|source| ir.result_type(source));
    flows(ir.ty(ir.operands(op)[1]), output.ok_or("needs its token straight from a source")?)
}
