//! How the layers of a functional model are connected, in either dialect.

use std::collections::BTreeMap;

use crate::json::Json;
use crate::{Call, Edge, Layer, Result, Value, Version, Wiring, damaged};

type Item = Value<Edge>;

/// Keras 2's name for the layer that a constant first argument comes from.
const CONSTANT: &str = "_CONSTANT_VALUE";

/// From a layer's `inbound_nodes`.
pub fn calls(nodes: Json) -> Result<Vec<Call>> {
    let Value::List(nodes) = Value::of(nodes) else { return Ok(Vec::new()) };
    let call = |node| match node {
        Value::Dict(members) if members.contains_key("args") => call_of_keras_3(members),
        node => call_of_keras_2(node),
    };
    let calls: Option<_> = nodes.into_iter().map(call).collect();
    calls.ok_or_else(|| damaged("the inputs of a layer cannot be read"))
}

fn call_of_keras_3(mut node: BTreeMap<String, Item>) -> Option<Call> {
    match (node.remove("args")?, node.remove("kwargs")?) {
        (Value::List(arguments), Value::Dict(keywords)) => Some(Call { arguments, keywords }),
        _ => None,
    }
}

/// The node is the first argument. Each tensor in it repeats all the other arguments.
fn call_of_keras_2(node: Item) -> Option<Call> {
    fn first_argument(item: Item, keywords: &mut BTreeMap<String, Item>) -> Option<Item> {
        match item {
            Value::List(mut parts) if parts.first().and_then(Value::text).is_some() => {
                if let Some(Value::Dict(given)) = parts.drain(parts.len().min(3)..).next() {
                    *keywords = given.into_iter().map(|(key, it)| (key, with_edges(it))).collect();
                }
                match parts[0].text() {
                    Some(CONSTANT) => parts.pop(),
                    _ => triple(&parts).map(Value::Tensor),
                }
            }
            Value::List(items) => {
                let items = items.into_iter().map(|item| first_argument(item, keywords));
                items.collect::<Option<_>>().map(Value::List)
            }
            Value::Dict(members) => {
                let members =
                    members.into_iter().map(|(key, it)| Some((key, first_argument(it, keywords)?)));
                members.collect::<Option<_>>().map(Value::Dict)
            }
            _ => None,
        }
    }
    let mut keywords = BTreeMap::new();
    Some(Call { arguments: vec![first_argument(node, &mut keywords)?], keywords })
}

/// `[layer, call, output]`
pub fn triple(parts: &[Item]) -> Option<Edge> {
    let [Value::Text(layer), Value::Int(call), Value::Int(output)] = parts else { return None };
    let (call, output) = (usize::try_from(*call).ok()?, usize::try_from(*output).ok()?);
    Some(Edge { layer: layer.clone(), call, output })
}

/// Takes the bare triples at any depth for tensors.
fn with_edges(item: Item) -> Item {
    let each = |items: Vec<Item>| items.into_iter().map(with_edges).collect();
    match item {
        Value::List(items) => {
            triple(&items).map_or_else(|| Value::List(each(items)), Value::Tensor)
        }
        Value::Slice(items) => Value::Slice(each(items)),
        Value::Dict(members) => {
            Value::Dict(members.into_iter().map(|(key, it)| (key, with_edges(it))).collect())
        }
        other => other,
    }
}

/// Makes all calls count from zero.
///
/// A nested model may have a call of its own that the file leaves out. Keras 2 then counts from one
/// throughout, which shows in that nothing refers to call zero. Keras 3 does so only among the
/// outputs. Its early releases also count calls in other models, so a lone call answers to any number.
pub fn wire(layers: &mut [Layer], ends: [Item; 2], version: Version) -> Option<Wiring> {
    let [inputs, outputs] = ends.map(with_edges);
    let mut lowest = BTreeMap::<&str, usize>::new();
    let inner = layers.iter().flat_map(|layer| &layer.calls).flat_map(Call::edges);
    for edge in inner.chain(outputs.tensors()) {
        lowest.entry(&edge.layer).and_modify(|it| *it = edge.call.min(*it)).or_insert(edge.call);
    }
    let first_numbers = |layer: &Layer| match layer.calls.len() {
        0 | 1 => [usize::MAX; 2],
        _ if version.0 == 2 => [usize::from(lowest.get(&*layer.name) != Some(&0)); 2],
        _ => [0, usize::from(layer.wiring.is_some())],
    };
    let firsts: BTreeMap<_, _> =
        layers.iter().map(|layer| (layer.name.clone(), first_numbers(layer))).collect();
    let renumbered = |item: &Item, is_output: bool| {
        item.map(&mut |edge| {
            let first = firsts.get(&edge.layer).map_or(0, |it| it[usize::from(is_output)]);
            Some(Edge { call: edge.call.saturating_sub(first), ..edge.clone() })
        })
    };
    for call in layers.iter_mut().flat_map(|layer| &mut layer.calls) {
        for item in call.arguments.iter_mut().chain(call.keywords.values_mut()) {
            *item = renumbered(item, false)?;
        }
    }
    let wiring =
        Wiring { inputs: renumbered(&inputs, false)?, outputs: renumbered(&outputs, true)? };
    // A subclassed model may go by the name `Model`, and has no ends.
    (!wiring.outputs.tensors().is_empty()).then_some(wiring)
}
