//! From `tf_executor` graphs with an island for each op to a GraphDef.

mod attrs;
mod body;
mod derived;
mod function;
mod names;
mod node;

use tfmill_ir::{Attrs, Ir, Op, Result, bail};
use tfmill_tf::saved_model::{INDEX_PATH, initializers};
use tfmill_tf_files::proto::{GraphDef, NamedAttr, NodeDef, Value, Versions};

use crate::names::{list, split_tensor};
use body::Body;
use names::Names;
pub use node::node_def;

/// The first version in which a placeholder's empty shape means a scalar.
const FIRST_WITH_SCALAR_PLACEHOLDERS: i32 = 22;

/// The node that a runnable graph's user runs once, if the model has tables or variables.
const INIT_NODE: &str = "init";

/// What the entry function becomes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Entry {
    /// `@main` is the graph, with `_Arg` and `_Retval` nodes, as TensorFlow's own exporter has it.
    #[default]
    ArgNodes,
    /// `@main` goes into the library like any other function.
    Library,
    /// The one signature is a graph that a session can run, from placeholders to named outputs.
    Runnable,
}

#[derive(Clone, Copy, Default)]
pub struct ExportOptions {
    pub entry: Entry,
    /// Gives functions the names in their `tf._original_func_name`.
    pub original_function_names: bool,
}

#[derive(Clone, Copy)]
struct Exporter<'a> {
    ir: &'a Ir,
    options: ExportOptions,
}

/// What the user of a runnable graph has to be told of it.
pub fn export_notes(ir: &Ir) -> Result<Vec<String>> {
    let exporter = Exporter {
        ir,
        options: ExportOptions { entry: Entry::Runnable, ..ExportOptions::default() },
    };
    let (main, mut names, mut notes) = (exporter.entry_function()?, Names::default(), Vec::new());
    for side in ["inputs", "outputs"] {
        for wanted in exporter.wanted_names(main, side) {
            let given = names.numbered(&wanted);
            notes.extend(
                (given != wanted)
                    .then(|| format!("'{wanted}' of the {side} is the node '{given}'")),
            );
        }
    }
    if !initializers(ir, ir.module()).is_empty() {
        notes.push(format!(
            "run the node '{}' once, to set up tables and variables",
            names.unique(INIT_NODE)
        ));
    }
    Ok(notes)
}

pub fn export_graph(ir: &Ir, options: ExportOptions) -> Result<GraphDef> {
    let exporter = Exporter { ir, options };
    let main = exporter.entry_function()?;
    let mut graph = GraphDef { versions: Some(exporter.versions()), ..GraphDef::default() };
    let mut functions = ir.functions(ir.module());
    if options.entry != Entry::Library {
        graph.nodes = exporter.main_nodes(main)?;
        functions.retain(|&function| function != main);
    }
    graph.library = exporter.library(&functions)?;
    Ok(graph)
}

impl Exporter<'_> {
    fn is_runnable(self) -> bool {
        self.options.entry == Entry::Runnable
    }

    fn entry_function(self) -> Result<Op> {
        let (ir, module) = (self.ir, self.ir.module());
        let initializers = initializers(ir, module);
        let mut entries = ir.functions(module);
        entries.retain(|function| ir.is_public(*function) && !initializers.contains(function));
        match (ir.lookup(module, "main"), &entries[..]) {
            (_, &[only]) if self.is_runnable() => Ok(only),
            (Some(main), _) => Ok(main),
            (None, [_, _, ..]) if self.is_runnable() => {
                let names = list(entries.iter().filter_map(|&function| ir.symbol_name(function)));
                bail!("a GraphDef holds one signature: choose among {names} with --signature")
            }
            _ => bail!("the module has no function @main"),
        }
    }

    fn versions(self) -> Versions {
        let attrs: Attrs = self.ir.get(self.ir.module(), "tf.versions").unwrap_or_default();
        let number = |name| attrs.get(name).and_then(|attr| attr.get()).unwrap_or(0);
        let least = if self.is_runnable() { FIRST_WITH_SCALAR_PLACEHOLDERS } else { 0 };
        Versions {
            producer: least.max(number("producer")),
            min_consumer: number("min_consumer"),
            bad_consumers: attrs
                .get("bad_consumers")
                .and_then(|attr| attr.get())
                .unwrap_or_default(),
        }
    }

    /// The names for the `inputs` or the `outputs` of the entry function.
    fn wanted_names(self, main: Op, side: &str) -> Vec<String> {
        let ir = self.ir;
        let (count, attrs): (_, fn(&Ir, Op, usize) -> &Attrs) = match side {
            "inputs" => (ir.signature(main).0.len(), Ir::arg_attrs),
            _ => (ir.signature(main).1.len(), Ir::result_attrs),
        };
        let entry = ir
            .attr(main, "tf.entry_function")
            .and_then(|entry| entry.as_dict()?.get(side)?.as_str());
        let tensors: Vec<&str> = entry.unwrap_or_default().split_terminator(',').collect();
        let name = |index: usize| {
            let key = attrs(ir, main, index)
                .get(INDEX_PATH)
                .and_then(|path| path.as_array()?.first()?.as_str());
            let node = tensors.get(index).map(|&tensor| match split_tensor(tensor) {
                (_, 1..) if self.is_runnable() => tensor,
                (node, _) => node,
            });
            key.filter(|_| self.is_runnable()).or(node).unwrap_or(side).to_string()
        };
        (0..count).map(name).collect()
    }

    fn main_nodes(self, main: Op) -> Result<Vec<NodeDef>> {
        let ir = self.ir;
        let mut names = Names::default();
        let [inputs, outputs]: [Vec<String>; 2] = ["inputs", "outputs"].map(|side| {
            self.wanted_names(main, side).iter().map(|name| names.numbered(name)).collect()
        });
        let mut trailer =
            if self.is_runnable() { self.initializer_calls(&mut names) } else { Vec::new() };
        let body = Body::export(self, main, &inputs, &mut names, false)?;

        let (input_types, output_types) = ir.signature(main);
        let mut nodes = Vec::new();
        for (index, (name, &ty)) in inputs.into_iter().zip(input_types).enumerate() {
            nodes.push(if self.is_runnable() {
                let attrs = vec![
                    NamedAttr::new("dtype", attrs::data_type(ty)?),
                    NamedAttr::new("shape", Value::Shape(attrs::shape(ty))),
                ];
                NodeDef { name, op: "Placeholder".into(), attrs, ..NodeDef::default() }
            } else {
                self.port_node("_Arg", name, index, ty, ir.arg_attrs(main, index))?
            });
        }
        nodes.extend(body.nodes);
        let results = outputs.into_iter().zip(body.results).zip(output_types);
        for (index, ((name, input), &ty)) in results.enumerate() {
            nodes.push(if self.is_runnable() {
                let inputs = [input]
                    .into_iter()
                    .chain(body.targets.iter().map(|name| format!("^{name}")))
                    .collect();
                let attrs = vec![NamedAttr::new("T", attrs::data_type(ty)?)];
                NodeDef { name, op: "Identity".into(), inputs, attrs, ..NodeDef::default() }
            } else {
                NodeDef {
                    inputs: vec![input],
                    ..self.port_node("_Retval", name, index, ty, ir.result_attrs(main, index))?
                }
            });
        }
        nodes.append(&mut trailer);
        Ok(nodes)
    }

    /// Calls of the initializers, one after the other. The last is the init node.
    fn initializer_calls(self, names: &mut Names) -> Vec<NodeDef> {
        let mut calls: Vec<NodeDef> = Vec::new();
        for function in initializers(self.ir, self.ir.module()).into_iter().rev() {
            let name = names.unique(INIT_NODE);
            calls.last_mut().into_iter().for_each(|later| later.inputs.push(format!("^{name}")));
            calls.push(NodeDef { name, op: self.function_name(function), ..NodeDef::default() });
        }
        calls
    }
}
