//! Fills a function with a `tf_executor.graph`.

use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Ir, Loc, Op, OpState, Position, Type, Value};
use tfmill_tf::executor;
use tfmill_tf_files::error;

use super::graph::{Inputs, place};
use super::kind::Role;
use super::{Endpoint, Graph, Importer, Style};
use crate::Result;

/// No custom op is believed to have more outputs.
const MAX_GUESSED_OUTPUTS: usize = 1024;

/// The part of a graph that a function is to compute.
#[derive(Default)]
pub(crate) struct Body {
    /// The tensors that are the function's arguments.
    pub feeds: FxHashMap<Endpoint, Value>,
    pub fetches: Vec<Endpoint>,
    /// Nodes that must run.
    pub targets: Vec<usize>,
    /// Whether nodes that neither `fetches` nor `targets` need are left out.
    pub prunes: bool,
    /// Nodes that are left out all the same, unless they are needed.
    pub skipped: Vec<usize>,
}

/// The op of each node that was imported: a `tf` op without its island, or a `tf_executor` op.
pub(crate) type Built = Vec<Option<Op>>;

struct Emitter<'a, 'i, 'g> {
    importer: &'a mut Importer<'i>,
    graph: &'a Graph<'g>,
    body: &'a Body,
    /// Where ops go: into the graph, or into its one island.
    block: Block,
    shares_island: bool,
    /// For each node, the op whose results its readers use.
    producers: Vec<Option<Op>>,
    built: Built,
}

impl Importer<'_> {
    /// Imports `body` into `function`, which has its arguments and nothing else.
    pub fn import_body(&mut self, function: Op, graph: &Graph, body: &Body) -> Result<Built> {
        let plan = self.plan(graph, body)?;
        let mut kinds = Vec::with_capacity(plan.order.len());
        for node in plan.order.iter().map(|&index| &graph.nodes[index]) {
            kinds.push(self.kind(&node.op).map_err(|error| error.within(place(node)))?);
        }
        let shares_island =
            self.style == Style::Lean && kinds.iter().all(|kind| kind.role != Role::ControlFlow);
        let (graph_region, graph_block) = self.ir.new_body(&[]);
        let shared = shares_island.then(|| self.ir.new_body(&[]));
        let block = shared.map_or(graph_block, |(_, block)| block);
        let nothing = vec![None; graph.nodes.len()];
        let (producers, built) = (nothing.clone(), nothing);
        let mut emitter =
            Emitter { importer: self, graph, body, block, shares_island, producers, built };
        for &node in plan.order.iter().filter(|&&node| graph.is_back_edge(node)) {
            emitter.source(node).map_err(|error| error.within(place(&graph.nodes[node])))?;
        }
        for (&node, kind) in plan.order.iter().zip(&kinds) {
            let Some(inputs) = &plan.inputs[node] else { continue };
            emitter
                .node(node, kind, inputs)
                .map_err(|error| error.within(place(&graph.nodes[node])))?;
        }
        let mut fetched =
            body.fetches.iter().map(|&end| emitter.value(end)).collect::<Result<Vec<_>>>()?;
        let types = emitter.importer.ir.types(&fetched);
        fetched.extend(emitter.controls(&body.targets));
        let built = emitter.built;

        let ir = &mut *self.ir;
        if let Some((region, block)) = shared {
            append(ir, block, OpState::of("tf_executor.yield", &fetched), Loc::Unknown);
            let island = OpState::new("tf_executor.island").region(region).results(&types);
            let island = append(ir, graph_block, island.result(executor::control()), Loc::Unknown);
            fetched = ir.results(island).to_vec();
        }
        append(ir, graph_block, OpState::of("tf_executor.fetch", &fetched), Loc::Unknown);
        if let Some(entry) = ir.body(function) {
            let graph = OpState::new("tf_executor.graph").region(graph_region).results(&types);
            let graph = append(ir, entry, graph, Loc::Unknown);
            append(ir, entry, OpState::of("func.return", ir.results(graph)), Loc::Unknown);
        }
        ir.sync_signature(function);
        Ok(built)
    }
}

fn append(ir: &mut Ir, block: Block, state: OpState, loc: Loc) -> Op {
    let op = ir.create(state, loc);
    ir.place(op, Position::End(block));
    op
}

impl Emitter<'_, '_, '_> {
    /// The half of a `NextIteration` node that its readers see.
    fn source(&mut self, index: usize) -> Result<()> {
        let node = &self.graph.nodes[index];
        let state = OpState::new("tf_executor.NextIteration.Source")
            .results(&self.importer.output_types(node)?)
            .results(&[executor::token(), executor::control()]);
        let loc = self.importer.location(self.graph, node);
        self.producers[index] = Some(append(self.importer.ir, self.block, state, loc));
        Ok(())
    }

    fn node(&mut self, index: usize, kind: &super::kind::Kind, inputs: &Inputs) -> Result<()> {
        let node = &self.graph.nodes[index];
        let operands = inputs.data.iter().map(|&end| self.value(end)).collect::<Result<_>>()?;
        let mut state = self.importer.op_state(self.graph, kind, node, operands)?;
        let (loc, controls) =
            (self.importer.location(self.graph, node), self.controls(&inputs.controls));
        let ir = &mut *self.importer.ir;
        if let Some(source) = self.producers[index] {
            ir.edit_attrs(source, |attrs| *attrs = state.attrs.clone());
            state.operands.splice(0..0, ir.results(source).get(1).copied());
            state.results = Some(Vec::new());
        } else if kind.role == Role::ControlFlow {
            state = state.result(executor::control());
        }
        let (op, producer) = if kind.role == Role::ControlFlow || self.shares_island {
            state.operands.extend(controls);
            let op = append(ir, self.block, state, loc);
            (op, op)
        } else {
            let op = ir.create(state, loc);
            let island = executor::wrap(ir, op, &controls);
            ir.place(island, Position::End(self.block));
            (op, island)
        };
        self.built[index] = Some(op);
        self.producers[index].get_or_insert(producer);
        Ok(())
    }

    /// Within one island, the order of the ops does the work of control edges.
    fn controls(&self, nodes: &[usize]) -> Vec<Value> {
        let control =
            |&node: &usize| self.importer.ir.results(self.producers[node]?).last().copied();
        nodes.iter().filter(|_| !self.shares_island).filter_map(control).collect()
    }

    fn value(&mut self, end: Endpoint) -> Result<Value> {
        if let Some(&argument) = self.body.feeds.get(&end) {
            return Ok(argument);
        }
        let Some((node, Some(producer))) =
            self.graph.nodes.get(end.node).zip(self.producers.get(end.node).copied())
        else {
            return Err(error!("an argument has no output {}", end.output));
        };
        let ir = &*self.importer.ir;
        let found = ir.results(producer).get(end.output).copied();
        match found.filter(|&value| ir.ty(value).is_tensor()) {
            Some(value) => Ok(value),
            None if self.importer.kind(&node.op)?.outputs.is_none()
                && end.output < MAX_GUESSED_OUTPUTS =>
            {
                self.add_outputs(end, producer)
                    .ok_or_else(|| error!("node '{}' has no outputs", node.name))
            }
            None => Err(error!("node '{}' has no output {}", node.name, end.output)),
        }
    }

    /// Only its readers tell how many outputs an undescribed custom op has.
    fn add_outputs(&mut self, end: Endpoint, producer: Op) -> Option<Value> {
        let (ir, op) = (&mut *self.importer.ir, self.built[end.node]?);
        let ty = Type::unranked(ir.result_type(op)?.element());
        while ir.results(op).len() <= end.output {
            ir.add_result(op, ty);
        }
        if producer != op {
            let controls = ir.operands(producer).to_vec();
            let island = executor::wrap(ir, op, &controls);
            ir.place(island, Position::Before(producer));
            let mut replacements = ir.results(island)[..ir.results(producer).len() - 1].to_vec();
            replacements.extend(ir.results(island).last());
            ir.replace(producer, &replacements);
            self.producers[end.node] = Some(island);
        }
        ir.results(self.producers[end.node]?).get(end.output).copied()
    }
}
