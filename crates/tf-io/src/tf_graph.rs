//! Imports a GraphDef the way TensorFlow's own tools do, node for node.

use tfmill_ir::{Attrs, Ir, Op, Type};
use tfmill_tf_files::proto::{GraphDef, NamedAttr, NodeDef, Value};
use tfmill_tf_files::{bail, error};

use crate::Result;
use crate::import::{Body, Endpoint, Graph, Importer, Style};

#[derive(Clone, Default)]
pub struct GraphOptions {
    pub inputs: Vec<Feed>,
    pub outputs: Vec<String>,
    /// Nodes that must run.
    pub control_outputs: Vec<String>,
    /// Leaves out the nodes that no output needs.
    pub prune: bool,
    /// Takes `_Arg` and `_Retval` nodes for the inputs and outputs.
    pub graph_as_function: bool,
    /// Treats `LegacyFedInput` nodes as placeholders.
    pub legacy_fed_inputs: bool,
    /// Gives each resource without a shared name that of its node.
    pub name_resources: bool,
    /// Takes the types of results from their `_output_shapes`.
    pub trust_output_shapes: bool,
    /// Records in `tf._original_func_name` the name that each function had.
    pub note_function_names: bool,
    /// Further attributes for `@main`.
    pub main_attrs: Attrs,
}

/// A tensor that becomes an argument of `@main`.
#[derive(Clone)]
pub struct Feed {
    pub name: String,
    /// `None` keeps the tensor's own.
    pub element: Option<Type>,
    /// `None` is an unknown rank.
    pub shape: Option<Vec<i64>>,
}

/// The inputs or the outputs of `@main`, with their attributes.
type Ports<'a> = Vec<(&'a str, Attrs)>;

/// Adds `@main`, and the functions that it mentions, to an empty module.
pub fn import_graph(ir: &mut Ir, mut proto: GraphDef, options: &GraphOptions) -> Result<()> {
    if options.legacy_fed_inputs {
        proto
            .nodes
            .iter_mut()
            .filter(|node| node.op == "LegacyFedInput")
            .for_each(make_placeholder);
    }
    let mut importer = Importer::new(ir, &proto, Style::Verbatim);
    importer.trusts_noted_shapes = options.trust_output_shapes;
    importer.names_resources = options.name_resources;
    importer.notes_function_names = options.note_function_names;
    let graph = Graph::new(&proto.nodes)?;
    let symbol = importer.fresh_symbol("main");
    let main = importer.add_function(symbol, true);

    let mut body = Body { prunes: options.prune, ..Body::default() };
    let (inputs, outputs) = if options.graph_as_function {
        bind_arg_nodes(&mut importer, main, &graph, &mut body)?
    } else {
        bind_named_tensors(&mut importer, main, &graph, &mut body, options)?
    };
    for name in &options.control_outputs {
        let node = graph.require(name)?;
        if body.targets.contains(&node) {
            bail!("the control output '{name}' is given twice");
        }
        body.targets.push(node);
    }
    importer.import_body(main, &graph, &body)?;
    importer.import_callees()?;

    let mut attrs = options.main_attrs.clone();
    if options.graph_as_function || inputs.len() + outputs.len() + body.targets.len() > 0 {
        let names = |ports: &Ports| ports.iter().map(|port| port.0).collect::<Vec<_>>().join(",");
        let entry = Attrs::new().with("inputs", names(&inputs)).with("outputs", names(&outputs));
        attrs.set(
            "tf.entry_function",
            entry.with("control_outputs", options.control_outputs.join(",")),
        );
    }
    ir.edit_attrs(main, |own| own.extend(attrs));
    for (index, (_, attrs)) in inputs.into_iter().enumerate() {
        ir.set_arg_attrs(main, index, attrs);
    }
    for (index, (_, attrs)) in outputs.into_iter().enumerate() {
        ir.set_result_attrs(main, index, attrs);
    }
    Ok(())
}

fn make_placeholder(node: &mut NodeDef) {
    node.op = "Placeholder".into();
    node.inputs.clear();
    let first = if let Some(Value::List(list)) = node.attr("output_types") {
        list.types.first().copied()
    } else {
        None
    };
    node.attrs =
        first.map(|number| NamedAttr::new("dtype", Value::Type(number))).into_iter().collect();
}

fn bind_named_tensors<'a>(
    importer: &mut Importer,
    main: Op,
    graph: &Graph,
    body: &mut Body,
    options: &'a GraphOptions,
) -> Result<(Ports<'a>, Ports<'a>)> {
    let mut inputs = Ports::new();
    for feed in &options.inputs {
        let end = importer.endpoint(graph, &feed.name)?;
        let node = &graph.nodes[end.node];
        let element = match feed.element {
            Some(element) => element,
            None => {
                let own = importer.output_types(node)?.get(end.output).copied();
                own.ok_or_else(|| error!("the graph has no tensor '{}'", feed.name))?.element()
            }
        };
        let value = importer.add_argument(main, Type::shaped(feed.shape.as_deref(), element))?;
        if body.feeds.insert(end, value).is_some() {
            bail!("the input '{}' is given twice", feed.name);
        }
        let device = Importer::port_attrs(node)?.filtered(|name| name == "tf.device");
        inputs.push((&feed.name, device));
    }
    for name in &options.outputs {
        body.fetches.push(importer.endpoint(graph, name)?);
    }
    Ok((inputs, options.outputs.iter().map(|name| (name.as_str(), Attrs::new())).collect()))
}

fn bind_arg_nodes<'g>(
    importer: &mut Importer,
    main: Op,
    graph: &Graph<'g>,
    body: &mut Body,
) -> Result<(Ports<'g>, Ports<'g>)> {
    let (mut inputs, mut outputs) = (Ports::new(), Ports::new());
    for index in indexed_nodes(graph, "Arg")? {
        let node = &graph.nodes[index];
        let ty = importer.arg_node_type(node)?;
        body.feeds.insert(Endpoint { node: index, output: 0 }, importer.add_argument(main, ty)?);
        inputs.push((&node.name, Importer::port_attrs(node)?));
    }
    for index in indexed_nodes(graph, "Retval")? {
        let node = &graph.nodes[index];
        let input =
            node.inputs.first().ok_or_else(|| error!("node '{}' has no input", node.name))?;
        body.fetches.push(importer.endpoint(graph, input)?);
        body.skipped.push(index);
        outputs.push((&node.name, Importer::port_attrs(node)?));
    }
    Ok((inputs, outputs))
}

/// The `_Arg` or the `_Retval` nodes, in the order of their `index` attributes.
fn indexed_nodes(graph: &Graph, kind: &str) -> Result<Vec<usize>> {
    let is_kind = |op: &str| op.strip_prefix("_Device").or(op.strip_prefix('_')) == Some(kind);
    let index = |&node: &usize| match graph.nodes[node].attr("index") {
        Some(Value::Int(index)) => *index,
        _ => -1,
    };
    let mut nodes: Vec<_> =
        (0..graph.nodes.len()).filter(|&at| is_kind(&graph.nodes[at].op)).collect();
    nodes.sort_by_key(index);
    match nodes.iter().zip(0..).find(|(node, position)| index(node) != *position) {
        Some((_, position)) => {
            bail!("the graph has not exactly one _{kind} node of index {position}")
        }
        None => Ok(nodes),
    }
}
