//! Which nodes of a graph are needed, and in which order they can be built.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_onnx_files::{Graph, Node};

use crate::fault::{Result, bail};

/// The names that a node reads, also from within its subgraphs.
pub fn reads(node: &Node) -> Vec<&str> {
    let own = node.inputs.iter().map(String::as_str).filter(|name| !name.is_empty());
    own.chain(node.subgraphs().flat_map(captures)).collect()
}

fn captures(graph: &Graph) -> Vec<&str> {
    let inputs = graph.inputs.iter().map(|port| &port.name);
    let computed = graph.nodes.iter().flat_map(|node| &node.outputs);
    let own: FxHashSet<&str> =
        inputs.chain(graph.initializers.keys()).chain(computed).map(String::as_str).collect();
    let outputs = graph.outputs.iter().map(|port| port.name.as_str());
    let read = graph.nodes.iter().flat_map(|node| reads(node)).chain(outputs);
    read.filter(|name| !own.contains(name)).collect()
}

/// The nodes that lead from the values that are `given` to the `wanted` ones. They keep the file's
/// order, unless that has a node before one that it reads.
pub fn needed<'a>(graph: &'a Graph, given: &[&str], wanted: &[&str]) -> Result<Vec<&'a Rc<Node>>> {
    let numbered = graph.nodes.iter().enumerate();
    let mut producers: FxHashMap<&str, usize> = numbered
        .flat_map(|(at, node)| node.outputs.iter().map(move |name| (name.as_str(), at)))
        .collect();
    given.iter().for_each(|name| _ = producers.remove(name));
    let sources =
        |names: &[&str]| names.iter().filter_map(|it| producers.get(it).copied()).collect();
    let edges: Vec<Vec<usize>> = graph.nodes.iter().map(|node| sources(&reads(node))).collect();
    let mut reached = after_their_sources(graph, &edges, sources(wanted))?;
    reached.sort_unstable();
    let order = after_their_sources(graph, &edges, reached)?;
    Ok(order.into_iter().map(|at| &graph.nodes[at]).collect())
}

fn after_their_sources(
    graph: &Graph,
    edges: &[Vec<usize>],
    roots: Vec<usize>,
) -> Result<Vec<usize>> {
    #[derive(Clone, Copy)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let (mut marks, mut order) = (vec![Mark::New; edges.len()], Vec::new());
    let mut pending: Vec<_> = roots.into_iter().rev().map(|root| (root, false)).collect();
    while let Some((at, is_leaving)) = pending.pop() {
        match marks[at] {
            _ if is_leaving => {
                marks[at] = Mark::Done;
                order.push(at);
            }
            Mark::New => {
                marks[at] = Mark::Open;
                pending.push((at, true));
                pending.extend(edges[at].iter().map(|&source| (source, false)));
            }
            Mark::Open => bail!("the node '{}' depends on itself", graph.nodes[at].name),
            Mark::Done => {}
        }
    }
    Ok(order)
}
