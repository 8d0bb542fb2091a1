//! A module as graphs of operators.

use crate::arithmetic::multiply_adds;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tfmill_ir::{Block, Ir, Op, Tensor, Traits, Type, Value, View};
use tfmill_tfl::{self as tfl, Property};

/// A function that a user calls, and its names there.
pub struct Entry {
    pub function: Op,
    pub key: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

pub struct Model {
    /// The entries come first.
    pub(crate) graphs: Vec<Graph>,
    pub weights: Vec<Weight>,
    /// Whether some layers have inputs of unknown rank, and so no count of multiply-adds.
    pub has_uncounted_layers: bool,
}

pub(crate) struct Graph {
    pub name: String,
    pub is_entry: bool,
    /// Each comes after those that feed it.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Operator(Op),
    Output,
}

pub(crate) struct Node {
    pub role: Role,
    /// The name of the op, as its format spells it.
    pub kind: String,
    pub name: String,
    pub inputs: Vec<Source>,
    pub outputs: Vec<Type>,
    pub multiply_adds: u64,
    /// The size of the weights that no earlier node takes.
    pub weight_bytes: u64,
    /// The graphs that it runs.
    pub graphs: Vec<usize>,
}

/// Where an operand comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Node { index: usize, output: usize },
    Weight(usize),
    Absent,
}

pub struct Weight {
    pub name: String,
    pub ty: Type,
    pub bytes: u64,
    pub(crate) elements: Tensor,
    /// The graph and the node that take it first.
    pub(crate) user: Option<(usize, usize)>,
}

/// All operators of one kind.
pub struct OpTotal {
    pub name: String,
    pub count: usize,
    pub multiply_adds: u64,
    pub weight_bytes: u64,
}

impl Model {
    pub fn of(ir: &Ir, entries: &[Entry]) -> Model {
        let mut survey = Survey {
            ir,
            model: Model { graphs: Vec::new(), weights: Vec::new(), has_uncounted_layers: false },
            blocks: Vec::new(),
            functions: FxHashMap::default(),
            weights: FxHashMap::default(),
            sources: FxHashMap::default(),
        };
        for entry in entries {
            survey.graph_of(entry.function);
        }
        for function in ir.functions(ir.module()) {
            survey.graph_of(function);
        }
        // Variables that the model writes stand beside its functions.
        for global in ir.children(ir.module()) {
            survey.weight(global);
        }
        while let Some((name, block)) = survey.blocks.get(survey.model.graphs.len()).cloned() {
            let entry = entries.iter().find(|it| ir.body(it.function) == Some(block));
            survey.graph(name, block, entry);
        }
        survey.model
    }

    /// The most frequent first.
    pub fn op_totals(&self) -> Vec<OpTotal> {
        let mut totals = BTreeMap::new();
        let nodes = self.graphs.iter().flat_map(|graph| &graph.nodes);
        for node in nodes.filter(|node| matches!(node.role, Role::Operator(_))) {
            let total = totals.entry(&node.kind).or_insert_with(|| OpTotal {
                name: node.kind.clone(),
                count: 0,
                multiply_adds: 0,
                weight_bytes: 0,
            });
            total.count += 1;
            total.multiply_adds = total.multiply_adds.saturating_add(node.multiply_adds);
            total.weight_bytes = total.weight_bytes.saturating_add(node.weight_bytes);
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        totals.sort_by_key(|total| Reverse(total.count));
        totals
    }
}

/// The number of ops that a [`Model`] shows as operators.
pub fn count_operators(ir: &Ir) -> usize {
    let is_shown = |&op: &Op| {
        part_of(ir, op) == Part::Operator
            && ir.parent(op).is_some_and(|parent| parent != ir.module() && has_graphs(ir, parent))
            && !is_sole_call(ir, op)
    };
    ir.descendants(ir.module()).into_iter().filter(is_shown).count()
}

#[derive(PartialEq, Eq)]
enum Part {
    Operator,
    /// It hands on its operands.
    Relay,
    /// Its results are those of the ops inside it.
    Wrapper,
    Nothing,
}

fn part_of(ir: &Ir, op: Op) -> Part {
    match ir.name(op) {
        "tf.Identity" | "tf.IdentityN" | "quantfork.stats" | "quant.stats" => Part::Relay,
        "tf_executor.graph" | "tf_executor.island" | tfl::ControlNode::NAME => Part::Wrapper,
        "tf.NoOp" | tfl::NoValue::NAME => Part::Nothing,
        _ if Property::Stored.holds(ir, op) => Part::Nothing,
        _ if ir.has(op, Traits::CONSTANT.and(Traits::TERMINATOR)) => Part::Nothing,
        _ => Part::Operator,
    }
}

/// The region of a reduction or a sort only says how it combines or compares.
fn has_graphs(ir: &Ir, op: Op) -> bool {
    !tfmill_hlo::is_hlo(ir, op) || matches!(tfmill_hlo::mnemonic(ir, op), "while" | "if" | "case")
}

/// Whether `op` is a call, and all that a region does.
fn is_sole_call(ir: &Ir, op: Op) -> bool {
    ir.is(op, "func.call")
        && ir.parent(op) != ir.enclosing_function(op)
        && ir.previous(op).is_none()
        && ir.next(op).is_some_and(|next| ir.next(next).is_none())
}

fn kind_of(ir: &Ir, op: Op) -> String {
    match ir.name(op).strip_prefix("tfl.") {
        Some("custom") => ir.get(op, "custom_code").unwrap_or_default(),
        Some(builtin) => builtin.to_uppercase(),
        // An `If` or a `While` has become an `IfRegion` or a `WhileRegion` by inlining.
        None => ir.name(op).trim_start_matches("tf.").trim_end_matches("Region").into(),
    }
}

struct Survey<'a> {
    ir: &'a Ir,
    model: Model,
    /// The name and the block of every graph that is known so far.
    blocks: Vec<(String, Block)>,
    functions: FxHashMap<Op, usize>,
    weights: FxHashMap<Op, usize>,
    /// For the values of the current graph.
    sources: FxHashMap<Value, Source>,
}

impl Survey<'_> {
    fn graph_of(&mut self, function: Op) -> Option<usize> {
        let (name, block) = (self.ir.symbol_name(function)?, self.ir.body(function)?);
        Some(*self.functions.entry(function).or_insert_with(|| {
            self.blocks.push((name.into(), block));
            self.blocks.len() - 1
        }))
    }

    fn weight(&mut self, op: Op) -> Option<usize> {
        let ir = self.ir;
        let elements = ir.get::<Tensor>(op, "compressed_data").or(ir.get(op, "value"))?;
        let ty = ir.result_type(op).unwrap_or(Type::of(&elements));
        let is_packed = ty.quant().map_or(ty.element() == Type::I4, |quant| quant.bits == 4);
        let bytes = elements.byte_len().div_ceil(if is_packed { 2 } else { 1 }) as u64;
        let name = ir.loc(op).node_name().or(ir.symbol_name(op)).unwrap_or_default().into();
        Some(*self.weights.entry(op).or_insert_with(|| {
            self.model.weights.push(Weight { name, ty, bytes, elements, user: None });
            self.model.weights.len() - 1
        }))
    }

    fn graph(&mut self, name: String, block: Block, entry: Option<&Entry>) {
        let ir = self.ir;
        let port_name = |names: Option<&Vec<String>>, stem: &str, index: usize| {
            names.and_then(|names| names.get(index).cloned()).unwrap_or(format!("{stem}{index}"))
        };
        let name = entry.map_or(name, |entry| entry.key.clone());
        let mut graph = Graph { name, is_entry: entry.is_some(), nodes: Vec::new() };
        self.sources.clear();
        for (index, &arg) in ir.args(block).iter().enumerate() {
            let name = port_name(entry.map(|it| &it.inputs), "arg", index);
            self.add(&mut graph, Role::Input, name, &[], &[arg]);
        }
        self.block(&mut graph, block);
        for (index, &value) in ir.yielded(block).iter().enumerate() {
            let name = port_name(entry.map(|it| &it.outputs), "output", index);
            self.add(&mut graph, Role::Output, name, &[value], &[]);
        }
        self.model.graphs.push(graph);
    }

    fn block(&mut self, graph: &mut Graph, block: Block) {
        let ir = self.ir;
        for op in ir.ops(block) {
            let handed_on = match (part_of(ir, op), ir.body(op)) {
                (Part::Relay, _) => ir.operands(op),
                (Part::Wrapper, Some(body)) => {
                    self.block(graph, body);
                    ir.yielded(body)
                }
                (Part::Operator, _) => {
                    let name = ir.loc(op).node_name().unwrap_or_default().into();
                    self.add(graph, Role::Operator(op), name, ir.operands(op), ir.results(op));
                    continue;
                }
                _ => continue,
            };
            for (&value, &result) in handed_on.iter().zip(ir.results(op)) {
                let source = self.source(graph, value);
                self.sources.insert(result, source);
            }
        }
    }

    fn source(&mut self, graph: &mut Graph, value: Value) -> Source {
        if let Some(&source) = self.sources.get(&value) {
            return source;
        }
        let op = self.ir.defining_op(value);
        if let Some(constant) = op.filter(|&op| part_of(self.ir, op) == Part::Nothing) {
            return self.weight(constant).map_or(Source::Absent, Source::Weight);
        }
        // It comes from around the region.
        let name = op.and_then(|op| self.ir.loc(op).node_name()).unwrap_or("outer value");
        self.add(graph, Role::Input, name.into(), &[], &[value]);
        Source::Node { index: graph.nodes.len() - 1, output: 0 }
    }

    fn add(
        &mut self,
        graph: &mut Graph,
        role: Role,
        name: String,
        inputs: &[Value],
        outputs: &[Value],
    ) {
        let ir = self.ir;
        let inputs: Vec<_> = inputs.iter().map(|&value| self.source(graph, value)).collect();
        let index = graph.nodes.len();
        self.sources
            .extend((0..).zip(outputs).map(|(output, &it)| (it, Source::Node { index, output })));
        let (kind, graphs, multiply_adds) = match role {
            Role::Input => ("input".into(), Vec::new(), Some(0)),
            Role::Output => ("output".into(), Vec::new(), Some(0)),
            Role::Operator(op) => {
                (kind_of(ir, op), self.graphs_run_by(op, &name), multiply_adds(ir, op))
            }
        };
        self.model.has_uncounted_layers |= multiply_adds.is_none();
        let mut weight_bytes = 0u64;
        for source in &inputs {
            if let &Source::Weight(weight) = source
                && let weight @ Weight { user: None, .. } = &mut self.model.weights[weight]
            {
                weight.user = Some((self.model.graphs.len(), index));
                weight_bytes = weight_bytes.saturating_add(weight.bytes);
            }
        }
        let (outputs, multiply_adds) = (ir.types(outputs), multiply_adds.unwrap_or(0));
        graph.nodes.push(Node {
            role,
            kind,
            name,
            inputs,
            outputs,
            multiply_adds,
            weight_bytes,
            graphs,
        });
    }

    fn graphs_run_by(&mut self, op: Op, name: &str) -> Vec<usize> {
        let ir = self.ir;
        let mut symbols: Vec<&str> = ir.str_attr(op, "session_init_function").into_iter().collect();
        ir.attrs(op).iter().for_each(|(_, attr)| attr.for_each_symbol(&mut |it| symbols.push(it)));
        let callees = symbols.into_iter().filter_map(|symbol| ir.lookup(op, symbol));
        let mut graphs: Vec<_> = callees.filter_map(|callee| self.graph_of(callee)).collect();
        let regions = ir.regions(op).iter().filter(|_| has_graphs(ir, op));
        for (index, block) in regions.filter_map(|&region| ir.entry(region)).enumerate() {
            let callee =
                ir.first(block).filter(|&it| is_sole_call(ir, it)).and_then(|it| ir.callee(it));
            graphs.push(callee.and_then(|callee| self.graph_of(callee)).unwrap_or_else(|| {
                let role = region_name(ir.name(op), index);
                self.blocks.push((
                    format!("{} ({role})", if name.is_empty() { ir.name(op) } else { name }),
                    block,
                ));
                self.blocks.len() - 1
            }));
        }
        graphs
    }
}

fn region_name(op: &str, index: usize) -> String {
    match (op.rsplit('.').next(), index) {
        (Some("while" | "WhileRegion"), 0) => "condition".into(),
        (Some("while" | "WhileRegion"), 1) => "body".into(),
        (Some("if" | "IfRegion"), 0) => "then".into(),
        (Some("if" | "IfRegion"), 1) => "else".into(),
        _ => format!("branch {index}"),
    }
}
