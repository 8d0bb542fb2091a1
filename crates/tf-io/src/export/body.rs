//! From a function's graph to nodes and edges.

use rustc_hash::FxHashMap;
use tfmill_ir::{Op, Result, Value};
use tfmill_tf::executor::{control_of, only_graph, sink_of, split_controls, wrapped};
use tfmill_tf_files::proto::NodeDef;

use super::names::Names;
use super::node::registered;
use super::{Exporter, derived};

pub(super) struct Body {
    pub nodes: Vec<NodeDef>,
    /// The tensors that the function returns.
    pub results: Vec<String>,
    /// The nodes that it waits for.
    pub targets: Vec<String>,
}

impl Body {
    /// Edges are spelled as in a library function if `in_library`, and else as in a GraphDef.
    pub fn export(
        exporter: Exporter,
        function: Op,
        args: &[String],
        names: &mut Names,
        in_library: bool,
    ) -> Result<Body> {
        let ir = exporter.ir;
        let graph = only_graph(ir, function).ok_or_else(|| {
            ir.error(function, "must hold one tf_executor.graph and nothing else")
        })?;
        let mut edges: FxHashMap<Value, String> =
            ir.function_args(function).iter().copied().zip(args.iter().cloned()).collect();
        let (mut nodes, mut operands, mut fetched) = (Vec::new(), Vec::new(), &[][..]);
        for member in ir.children(graph) {
            let (op, producer) = match ir.name(member) {
                "tf_executor.NextIteration.Source" => continue,
                "tf_executor.fetch" => {
                    fetched = ir.operands(member);
                    continue;
                }
                "tf_executor.island" => {
                    let op = wrapped(ir, member).ok_or_else(|| {
                        ir.error(member, "must wrap exactly one op and yield its results")
                    })?;
                    (op, member)
                }
                _ => {
                    let source = ir.operand(member, 0).and_then(|token| ir.defining_op(token));
                    (
                        member,
                        source
                            .filter(|&source| sink_of(ir, source) == Some(member))
                            .unwrap_or(member),
                    )
                }
            };
            let mut node = exporter.node(op).map_err(|error| error.or_at(ir, op))?;
            node.name = names.unique(ir.loc(op).node_name().unwrap_or(ir.name(op)));
            let outputs: Vec<Value> = ir
                .results(producer)
                .iter()
                .copied()
                .filter(|&value| ir.ty(value).is_tensor())
                .collect();
            let tensors =
                if in_library { exporter.ports(op, &node, outputs.len())? } else { Vec::new() };
            for (index, &output) in outputs.iter().enumerate() {
                edges.insert(
                    output,
                    match tensors.get(index) {
                        Some(port) => format!("{}:{port}", node.name),
                        None if index == 0 => node.name.clone(),
                        None => format!("{}:{index}", node.name),
                    },
                );
            }
            edges.extend(
                control_of(ir, producer).map(|control| (control, format!("^{}", node.name))),
            );
            operands.push(
                [ir.operands(op), if op == member { &[] } else { ir.operands(member) }].concat(),
            );
            nodes.push(node);
        }

        // A loop's token is the one value that is no edge.
        let spelled = |values: &[Value]| {
            values.iter().filter_map(|value| edges.get(value).cloned()).collect::<Vec<_>>()
        };
        nodes
            .iter_mut()
            .zip(operands)
            .for_each(|(node, operands)| node.inputs = spelled(&operands));
        let (data, controls) = split_controls(ir, fetched);
        let returned = |&value: &Value| {
            if ir.defining_op(value) == Some(graph) { data[ir.position(value)] } else { value }
        };
        let results = spelled(&ir.returned(function).iter().map(returned).collect::<Vec<_>>());
        let targets =
            spelled(controls).iter().map(|name| name.trim_start_matches('^').into()).collect();
        Ok(Body { nodes, results, targets })
    }
}

impl Exporter<'_> {
    /// `port:index` for each output of a node.
    fn ports(self, op: Op, node: &NodeDef, count: usize) -> Result<Vec<String>> {
        let ir = self.ir;
        let Some(signature) = registered(&node.op) else {
            return match ir.callee(op) {
                Some(callee) => Ok(self
                    .port_names_of(callee)
                    .1
                    .iter()
                    .map(|port| format!("{port}:0"))
                    .collect()),
                None if count == 0 => Ok(Vec::new()),
                None => Err(ir.error(
                    op,
                    "is a custom op inside a function, where its outputs would need names",
                )),
            };
        };
        let values = node
            .attrs
            .iter()
            .filter_map(|attr| Some((attr.key.clone(), attr.value.value.clone()?)))
            .collect();
        let lengths = derived::lengths(
            &signature.outputs,
            count,
            ir.attrs(op).get("resultSegmentSizes"),
            &values,
        );
        let lengths =
            lengths.ok_or_else(|| ir.error(op, "has results that do not fit its outputs"))?;
        let ports = signature.outputs.iter().zip(lengths);
        Ok(ports
            .flat_map(|(arg, length)| (0..length).map(move |index| format!("{}:{index}", arg.name)))
            .collect())
    }
}
