//! The `tf_executor` dialect: a TensorFlow graph as dataflow, with control edges and dead tensors.

mod canonicalize;
mod syntax;
mod verify;

use tfmill_ir::{Dialect, Ir, Op, OpState, Position, Traits, Type, Value, op};
use tfmill_rewrite::Canonicalize;

pub use canonicalize::{erase_with_edges, inline_graph};

pub static DIALECT: Dialect = Dialect {
    ops: &[OPS],
    types: Some(|name| matches!(name, "control" | "token")),
    ..Dialect::new("tf_executor")
};

op! {
    OPS in DIALECT;

    /// Its ops run in any order that their edges allow.
    "tf_executor.graph" Graph() -> (results: Vec<Value>) {}
    regions: 1,
    verify: verify::graph,
    verify_regions: verify::fetch,
    interfaces: &[&syntax::GRAPH, &Canonicalize(canonicalize::GRAPH)];

    /// The graph's results, then the controls that it waits for.
    "tf_executor.fetch" Fetch(fetches: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR,
    verify: verify::node,
    interfaces: &[&syntax::TERMINATOR];

    /// Its ops run in order, once its control inputs and the values that it captures are ready.
    "tf_executor.island" Island(controls: Vec<Value>) -> (outputs: Vec<Value>, control) {}
    regions: 1,
    traits: Traits::KEEPS_CONSTANTS,
    verify: verify::island,
    verify_regions: verify::yielded,
    interfaces: &[&syntax::ISLAND, &Canonicalize(canonicalize::ISLAND)];

    "tf_executor.yield" Yield(fetches: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR,
    verify: |ir, op| verify::parent(ir, op, "tf_executor.island"),
    interfaces: &[&syntax::TERMINATOR];

    /// Passes `data` to one output, and leaves the other dead.
    "tf_executor.Switch" Switch(data, predicate, controls: Vec<Value>)
        -> (falseOutput, trueOutput, control) {}
    verify: verify::switch,
    interfaces: &[&syntax::SWITCH];

    "tf_executor._SwitchN" SwitchN(data, index, controls: Vec<Value>)
        -> (outputs: Vec<Value>, control) { num_outs: usize }
    verify: verify::switch_n,
    interfaces: &[&syntax::SWITCH_N];

    /// Passes on the input that is not dead. Control inputs follow the others.
    "tf_executor.Merge" Merge(inputs: Vec<Value>) -> (output, value_index, control) {}
    verify: verify::merge,
    interfaces: &[&syntax::MERGE];

    /// Brings `data` into a loop: for the first iteration or, if `is_constant`, for all.
    "tf_executor.Enter" Enter(data, controls: Vec<Value>) -> (output, control) {
        frame_name: String,
        is_constant: bool = false,
        parallel_iterations: i64 = syntax::PARALLEL_ITERATIONS,
    }
    verify: verify::forwarder,
    interfaces: &[&syntax::ENTER];

    /// Where a loop's back edge arrives. Its token ties it to the sink where the edge starts.
    "tf_executor.NextIteration.Source" Source() -> (output, token, control) {}
    verify: verify::source,
    interfaces: &[&syntax::SOURCE];

    "tf_executor.NextIteration.Sink" Sink(token, input, controls: Vec<Value>) -> () {}
    verify: verify::sink,
    interfaces: &[&syntax::SINK];

    "tf_executor.Exit" Exit(data, controls: Vec<Value>) -> (output, control) {}
    verify: verify::forwarder,
    interfaces: &[&syntax::FORWARDER];

    /// Marks the predicate of a loop's switches.
    "tf_executor.LoopCond" LoopCond(input, controls: Vec<Value>) -> (output, control) {}
    verify: verify::loop_cond,
    interfaces: &[&syntax::FORWARDER];

    /// Fires once its inputs have, even if they are dead.
    "tf_executor.ControlTrigger" ControlTrigger(controls: Vec<Value>) -> (control) {}
    verify: verify::control_trigger,
    interfaces: &[&syntax::CONTROL_TRIGGER, &Canonicalize(canonicalize::CONTROL_TRIGGER)];
}

pub fn control() -> Type {
    Type::dialect("tf_executor.control", &[])
}

pub fn token() -> Type {
    Type::dialect("tf_executor.token", &[])
}

pub fn is_control(ir: &Ir, value: Value) -> bool {
    ir.ty(value).dialect_name() == Some("tf_executor.control")
}

/// Splits operands or results into the data and the controls that follow it.
pub fn split_controls<'a>(ir: &Ir, values: &'a [Value]) -> (&'a [Value], &'a [Value]) {
    values.split_at(values.iter().take_while(|&&value| !is_control(ir, value)).count())
}

/// The control result of a graph's node.
pub fn control_of(ir: &Ir, node: Op) -> Option<Value> {
    ir.results(node).last().copied().filter(|&value| is_control(ir, value))
}

/// What a graph's node waits for: its operands, and the values that an island captures.
pub fn inputs(ir: &Ir, node: Op) -> Vec<Value> {
    [ir.operands(node), &ir.captures(ir.regions(node))].concat()
}

/// Moves `op` into a new island, in no block yet, that yields its results. Uses are left alone.
pub fn wrap(ir: &mut Ir, op: Op, controls: &[Value]) -> Op {
    let (region, block) = ir.new_body(&[]);
    ir.place(op, Position::End(block));
    let terminator =
        ir.create(OpState::of("tf_executor.yield", ir.results(op)), ir.loc(op).clone());
    ir.place(terminator, Position::End(block));
    let island = OpState::of("tf_executor.island", controls).region(region);
    ir.create(island.results(&ir.result_types(op)).result(control()), ir.loc(op).clone())
}

/// The op of an island that holds just one, and yields exactly its results.
pub fn wrapped(ir: &Ir, island: Op) -> Option<Op> {
    let body = ir.body(island).filter(|_| ir.is(island, "tf_executor.island"))?;
    let op = ir.first(body)?;
    (ir.next(op)? == ir.last(body)? && ir.yielded(body) == ir.results(op)).then_some(op)
}

/// The graph that is all of a function's body.
pub fn only_graph(ir: &Ir, function: Op) -> Option<Op> {
    let &[body] = ir.blocks(*ir.regions(function).first()?) else { return None };
    let graph = ir.first(body).filter(|&op| ir.is(op, "tf_executor.graph"))?;
    (ir.next(graph)? == ir.last(body)?).then_some(graph)
}

/// The sink that feeds a `NextIteration.Source`.
pub fn sink_of(ir: &Ir, source: Op) -> Option<Op> {
    let token =
        ir.results(source).get(1).filter(|_| ir.is(source, "tf_executor.NextIteration.Source"));
    ir.single_user(*token?)
}
