//! Imports a frozen GraphDef for conversion, cut at the inputs and outputs that are asked for.

use tfmill_ir::{Ir, Type};
use tfmill_tf::data_type;
use tfmill_tf_files::proto::{GraphDef, NodeDef};
use tfmill_tf_files::{bail, error};

use crate::Result;
use crate::import::{Body, Built, Endpoint, Graph, Importer, Style};
use crate::names::{list, split_tensor, suggestion};
use tfmill_input::{Selection, entry_function};

/// Adds `@main` to an empty module. Returns what the user should be told of the choices made.
pub(crate) fn import(ir: &mut Ir, proto: &GraphDef, selection: &Selection) -> Result<Vec<String>> {
    if proto.nodes.is_empty() {
        bail!("the graph has no nodes");
    }
    if !(selection.signatures.is_empty() && selection.tags.is_empty()) {
        bail!("it is a GraphDef, which has no signatures or tags: use --inputs and --outputs");
    }
    let mut importer = Importer::new(ir, proto, Style::Lean);
    let graph = Graph::new(&proto.nodes)?;
    let mut notes = Vec::new();
    let mut outputs = selection.outputs.to_vec();
    if outputs.is_empty() {
        outputs = unconsumed(&mut importer, &graph)?;
        notes.push(format!(
            "no --outputs: took the unconsumed {}",
            list(outputs.iter().map(|name| &**name))
        ));
    }
    let mut body = Body { prunes: true, ..Body::default() };
    for name in &outputs {
        let Ok(end) = importer.endpoint(&graph, name) else {
            let ends = unconsumed(&mut importer, &graph).unwrap_or_default();
            bail!(
                "--outputs: {}; it ends in {}",
                no_tensor(&graph, name),
                list(ends.iter().map(|name| &**name))
            );
        };
        body.fetches.push(end);
    }
    let mut inputs = selection.inputs.to_vec();
    if inputs.is_empty() {
        inputs = placeholders_above(&graph, &body.fetches);
        notes.push(format!(
            "no --inputs: took the placeholders {}",
            list(inputs.iter().map(|name| &**name))
        ));
    }

    let same = |a: &str, b: &str| split_tensor(a) == split_tensor(b);
    let is_input = |name: &str| inputs.iter().any(|input| same(input, name));
    if let Some((name, _)) = selection.input_shapes.iter().find(|(name, _)| !is_input(name)) {
        bail!(
            "--input-shape: '{name}' is not an input; the inputs are {}",
            list(inputs.iter().map(|name| &**name))
        );
    }
    let symbol = importer.fresh_symbol("main");
    let main = importer.add_function(symbol, true);
    for name in &inputs {
        let end = importer.endpoint(&graph, name).map_err(|_| {
            let placeholders = graph.nodes.iter().filter(|node| is_placeholder(node));
            let placeholders = list(placeholders.map(|node| &*node.name));
            error!("--inputs: {}; its placeholders are {placeholders}", no_tensor(&graph, name))
        })?;
        let is_pinned = selection.input_shapes.iter().any(|(given, _)| same(given, name));
        let ty =
            selection.pin(name, input_type(&mut importer, &graph, end, !is_pinned)?, |given| {
                same(given, name)
            })?;
        if body.feeds.insert(end, importer.add_argument(main, ty)?).is_some() {
            bail!("--inputs names '{name}' twice");
        }
    }
    let built = importer.import_body(main, &graph, &body)?;
    if let Some(unfed) = unfed_placeholders(&graph, &built) {
        bail!("the outputs also need {unfed}: add to --inputs what is missing");
    }
    importer.import_callees()?;
    ir.set_attr(main, "tf.entry_function", entry_function(&inputs, &outputs));
    Ok(notes)
}

fn is_placeholder(node: &NodeDef) -> bool {
    matches!(&*node.op, "Placeholder" | "PlaceholderV2")
}

/// The placeholders that were imported as ops, listed for a message.
pub(crate) fn unfed_placeholders(graph: &Graph, built: &Built) -> Option<String> {
    let imported = graph.nodes.iter().zip(built).filter(|(_, op)| op.is_some());
    let mut unfed = imported.filter(|(node, _)| is_placeholder(node)).peekable();
    unfed.peek().is_some().then(|| list(unfed.map(|(node, _)| &*node.name)))
}

/// A noted shape may be stale, so it counts only where the user has given none.
fn input_type(
    importer: &mut Importer,
    graph: &Graph,
    end: Endpoint,
    trusts_noted: bool,
) -> Result<Type> {
    let node = &graph.nodes[end.node];
    importer.trusts_noted_shapes = trusts_noted;
    let types = importer.output_types(node);
    importer.trusts_noted_shapes = false;
    let types = types.map_err(|error| error.within(format_args!("node '{}'", node.name)))?;
    let ty = types.get(end.output).copied().map(data_type::deref);
    ty.ok_or_else(|| error!("--inputs: node '{}' has no output {}", node.name, end.output))
}

fn no_tensor(graph: &Graph, name: &str) -> String {
    let near = suggestion(name, graph.nodes.iter().map(|node| &*node.name));
    format!("the graph has no tensor '{name}'{near}")
}

fn sources<'a>(graph: &'a Graph, node: &'a NodeDef) -> impl Iterator<Item = usize> {
    node.inputs.iter().filter_map(|input| graph.find(split_tensor(input.trim_start_matches('^')).0))
}

/// The outputs of the nodes that compute something which no other node reads.
fn unconsumed(importer: &mut Importer, graph: &Graph) -> Result<Vec<String>> {
    let mut is_read = vec![false; graph.nodes.len()];
    graph.nodes.iter().flat_map(|node| sources(graph, node)).for_each(|node| is_read[node] = true);
    let mut names = Vec::new();
    for (node, _) in graph.nodes.iter().zip(is_read).filter(|(_, is_read)| !is_read) {
        // The two pivots of a TensorFlow 1 conditional are there whether it reads them or not.
        let is_switch = |source: usize| graph.nodes[source].op == "Switch";
        if node.inputs.is_empty() || sources(graph, node).all(is_switch) || node.op == "Exit" {
            continue;
        }
        let name =
            |index| if index == 0 { node.name.clone() } else { format!("{}:{index}", node.name) };
        let count = importer.output_types(node).map_or(1, |types| types.len());
        names.extend((0..if node.op == "Merge" { 1 } else { count }).map(name));
    }
    if names.is_empty() {
        bail!("the graph ends in no tensor: name some with --outputs");
    }
    Ok(names)
}

/// The placeholders that `ends` depend on, in the order of the file.
fn placeholders_above(graph: &Graph, ends: &[Endpoint]) -> Vec<String> {
    let mut needed = vec![false; graph.nodes.len()];
    let mut pending: Vec<_> = ends.iter().map(|end| end.node).collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut needed[node], true) {
            pending.extend(sources(graph, &graph.nodes[node]));
        }
    }
    let nodes =
        graph.nodes.iter().zip(needed).filter(|(node, needed)| *needed && is_placeholder(node));
    nodes.map(|(node, _)| node.name.clone()).collect()
}
