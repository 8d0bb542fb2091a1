//! A list of nodes seen as a graph: what is needed, and in which order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tfmill_tf_files::proto::{ArgDef, NodeDef};
use tfmill_tf_files::{bail, error};

use super::{Body, Importer, Style};
use crate::Result;
use crate::names::split_tensor;

/// The nodes of a GraphDef or of a function.
pub(crate) struct Graph<'g> {
    pub nodes: &'g [NodeDef],
    /// The name of the function whose body this is.
    pub function: Option<&'g str>,
    by_name: FxHashMap<&'g str, usize>,
    args: FxHashMap<&'g str, usize>,
}

/// One output of a node. A function's arguments count as nodes that follow its real ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub node: usize,
    pub output: usize,
}

#[derive(Clone, Default)]
pub(super) struct Inputs {
    pub data: SmallVec<[Endpoint; 2]>,
    pub controls: Vec<usize>,
}

/// The nodes to import, each after those that it reads.
pub(super) struct Plan {
    pub order: Vec<usize>,
    /// By node; `None` for one that is left out.
    pub inputs: Vec<Option<Inputs>>,
}

impl<'g> Graph<'g> {
    pub fn new(nodes: &'g [NodeDef]) -> Result<Self> {
        let mut by_name = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
        for (index, node) in nodes.iter().enumerate() {
            if by_name.insert(node.name.as_str(), index).is_some() {
                bail!("two nodes are named '{}'", node.name);
            }
        }
        Ok(Self { nodes, function: None, by_name, args: FxHashMap::default() })
    }

    pub fn of_function(name: &'g str, args: &'g [ArgDef], nodes: &'g [NodeDef]) -> Result<Self> {
        let args = args.iter().map(|arg| arg.name.as_str()).zip(nodes.len()..).collect();
        Ok(Self { function: Some(name), args, ..Self::new(nodes)? })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| error!("the graph has no node '{name}'"))
    }

    /// Whether `node` closes a loop: the only kind of node that is read before it is computed.
    pub(super) fn is_back_edge(&self, node: usize) -> bool {
        self.nodes
            .get(node)
            .is_some_and(|node| matches!(&*node.op, "NextIteration" | "RefNextIteration"))
    }
}

impl Importer<'_> {
    /// Resolves `node:1` in a GraphDef, and `argument` or `node:output:1` in a function.
    pub fn endpoint(&mut self, graph: &Graph, name: &str) -> Result<Endpoint> {
        let missing = || error!("nothing in the graph is named '{name}'");
        if graph.function.is_none() {
            let (node, output) = split_tensor(name);
            return Ok(Endpoint { node: graph.find(node).ok_or_else(missing)?, output });
        }
        let (port, element) = split_tensor(name);
        let Some((node, port)) = port.split_once(':') else {
            let node = graph.args.get(port).copied().or_else(|| graph.find(port));
            return Ok(Endpoint { node: node.ok_or_else(missing)?, output: element });
        };
        let node = graph.find(node).ok_or_else(missing)?;
        let start = self.kind(&graph.nodes[node].op)?.output_start(&graph.nodes[node], port)?;
        Ok(Endpoint { node, output: start.saturating_add(element) })
    }

    fn inputs(&mut self, graph: &Graph, body: &Body, node: &NodeDef) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for name in &node.inputs {
            match name.strip_prefix('^') {
                None => inputs.data.push(self.endpoint(graph, name)?),
                Some(name) if graph.args.contains_key(name) && graph.find(name).is_none() => {}
                Some(name) => {
                    let control = graph.require(name)?;
                    if !self.is_replaced(graph, body, control)? {
                        inputs.controls.push(control);
                    }
                }
            }
        }
        Ok(inputs)
    }

    /// Whether the node's only output is fed, so that the node itself is not imported.
    fn is_replaced(&mut self, graph: &Graph, body: &Body, node: usize) -> Result<bool> {
        Ok(body.feeds.contains_key(&Endpoint { node, output: 0 })
            && self.output_types(&graph.nodes[node])?.len() == 1)
    }

    pub(super) fn plan(&mut self, graph: &Graph, body: &Body) -> Result<Plan> {
        let count = graph.nodes.len();
        let computed = |end: &Endpoint| {
            (!body.feeds.contains_key(end) && end.node < count).then_some(end.node)
        };
        let mut pending: Vec<usize> = body.fetches.iter().filter_map(computed).collect();
        pending.extend(&body.targets);
        if !body.prunes {
            for node in 0..count {
                if !self.is_replaced(graph, body, node)? && !body.skipped.contains(&node) {
                    pending.push(node);
                }
            }
        }
        let mut inputs: Vec<Option<Inputs>> = vec![None; count];
        let mut readers = vec![SmallVec::<[usize; 2]>::new(); count];
        let mut waits = vec![0; count];
        while let Some(index) = pending.pop() {
            if inputs[index].is_some() {
                continue;
            }
            let node = &graph.nodes[index];
            let found =
                self.inputs(graph, body, node).map_err(|error| error.within(place(node)))?;
            for source in
                found.data.iter().filter_map(computed).chain(found.controls.iter().copied())
            {
                pending.push(source);
                if !graph.is_back_edge(source) {
                    readers[source].push(index);
                    waits[index] += 1;
                }
            }
            inputs[index] = Some(found);
        }

        let reads_feed = |node: usize| {
            inputs[node].iter().flat_map(|inputs| &inputs.data).any(|end| computed(end).is_none())
        };
        let mut ready = Ready::new(graph.nodes, self.style);
        (0..count)
            .filter(|&node| inputs[node].is_some() && waits[node] == 0)
            .for_each(|node| ready.push(node, reads_feed(node)));
        let mut order = Vec::new();
        while let Some(node) = ready.pop() {
            order.push(node);
            for &reader in &readers[node] {
                waits[reader] -= 1;
                if waits[reader] == 0 {
                    ready.push(reader, reads_feed(reader));
                }
            }
        }
        match node_on_cycle(&waits, &readers) {
            Some(node) => {
                bail!("{} depends on itself: the graph has a cycle", place(&graph.nodes[node]))
            }
            None => Ok(Plan { order, inputs }),
        }
    }
}

pub(super) fn place(node: &NodeDef) -> String {
    format!("node '{}' ({})", node.name, node.op)
}

/// A node that still waits does so for another such node, so going backwards ends in a cycle.
fn node_on_cycle(waits: &[usize], readers: &[SmallVec<[usize; 2]>]) -> Option<usize> {
    let start = waits.iter().position(|&count| count > 0)?;
    let mut source_of = vec![start; waits.len()];
    for source in (0..waits.len()).filter(|&node| waits[node] > 0) {
        readers[source].iter().for_each(|&reader| source_of[reader] = source);
    }
    Some((0..waits.len()).fold(start, |node, _| source_of[node]))
}

/// Whether a node reads a fed tensor, and its name. A lean import has neither ranks nor devices.
type Rank<'g> = Option<(bool, &'g str)>;
type Queue<'g> = BinaryHeap<Reverse<(Rank<'g>, usize)>>;

/// The nodes that could come next. A lean import keeps to the file's order. TensorFlow goes by
/// rank, and stays on one device for as long as it can.
struct Ready<'g> {
    nodes: &'g [NodeDef],
    style: Style,
    by_device: Vec<(Option<&'g str>, Queue<'g>)>,
    current: usize,
}

impl<'g> Ready<'g> {
    fn new(nodes: &'g [NodeDef], style: Style) -> Self {
        Self { nodes, style, by_device: Vec::new(), current: 0 }
    }

    fn push(&mut self, index: usize, reads_feed: bool) {
        let (device, rank) = match self.style {
            Style::Lean => (None, None),
            Style::Verbatim => {
                (Some(&*self.nodes[index].device), Some((reads_feed, &*self.nodes[index].name)))
            }
        };
        let entry = Reverse((rank, index));
        match self.by_device.iter_mut().find(|(known, _)| *known == device) {
            Some((_, nodes)) => nodes.push(entry),
            None => self.by_device.push((device, BinaryHeap::from([entry]))),
        }
    }

    fn pop(&mut self) -> Option<usize> {
        if self.by_device.get(self.current)?.1.is_empty() {
            self.current =
                (0..self.by_device.len()).max_by_key(|&at| self.by_device[at].1.peek())?;
        }
        self.by_device[self.current].1.pop().map(|Reverse((_, index))| index)
    }
}
