//! Which nodes of the original each operator of a converted model stands for.
//!
//! An operator is named after the node whose result it gives. It has taken over the work of all
//! nodes before that one, back to those that other operators are named after.

use crate::model::{Graph, Model, Node, Role, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op};
use tfmill_tfl::Property;

/// More than this tells a reader nothing.
pub(crate) const MOST_SOURCES: usize = 24;

fn operators(model: &Model) -> impl Iterator<Item = (&Graph, &Node, Op)> {
    model.graphs.iter().flat_map(|graph| {
        graph.nodes.iter().filter_map(move |node| match node.role {
            Role::Operator(op) if !node.name.is_empty() => Some((graph, node, op)),
            _ => None,
        })
    })
}

/// For the operators of `converted`, a model of `ir`, the names of the nodes that were merged
/// into them.
pub fn lineage(ir: &Ir, original: &Model, converted: &Model) -> FxHashMap<Op, Vec<String>> {
    // A name that several nodes have, as in JAX's models, leads to none of them.
    let mut nodes: FxHashMap<&str, Option<(&Graph, &Node)>> = FxHashMap::default();
    for (graph, node, _) in operators(original) {
        nodes.entry(&node.name).and_modify(|it| *it = None).or_insert(Some((graph, node)));
    }
    let kept: FxHashSet<&str> = operators(converted).map(|it| it.1.name.as_str()).collect();
    // Of the operators with one name, the first does the work; a dequantize may follow it.
    let merged = |(_, node, op): (_, &Node, Op)| {
        let (graph, namesake) = nodes.remove(node.name.as_str())??;
        Some((op, absorbed(graph, namesake, &kept)))
    };
    let computes = |&(_, _, op): &(_, _, Op)| !Property::ChangesGrid.holds(ir, op);
    operators(converted).filter(computes).filter_map(merged).collect()
}

/// The nodes that lead to `last` and have no operator of their own, in their order.
fn absorbed(graph: &Graph, last: &Node, kept: &FxHashSet<&str>) -> Vec<String> {
    let (mut found, mut visited, mut node) = (Vec::new(), 0, last);
    while found.len() < MOST_SOURCES {
        for source in &node.inputs {
            if let &Source::Node { index, .. } = source
                && let Node { role: Role::Operator(_), name, .. } = &graph.nodes[index]
                && !kept.contains(name.as_str())
                && !found.contains(&index)
            {
                found.push(index);
            }
        }
        let Some(&next) = found.get(visited) else { break };
        (node, visited) = (&graph.nodes[next], visited + 1);
    }
    found.sort_unstable();
    let names = found.into_iter().map(|index| graph.nodes[index].name.clone());
    names.filter(|name| !name.is_empty()).collect()
}
