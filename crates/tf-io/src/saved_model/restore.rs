//! Learns from a model's restore op which checkpoint entries go into which resources.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Mapping, Name, OpState, Scalar, Tensor, Type};
use tfmill_tf_files::proto::{MetaGraph, NodeDef, ObjectGraph, Value};
use tfmill_tf_files::{Message, bail, error, tensor_proto};

use super::Loader;
use crate::Result;
use crate::import::{Endpoint, Graph, Importer};
use crate::names::split_tensor;

/// Restore functions call others for each shard or table, but no deeper than this.
const MAX_DEPTH: usize = 4;

/// What is known of a tensor in the restore graph.
#[derive(Clone)]
enum Known {
    /// The resource that this node of the main graph makes.
    Resource(usize),
    /// A checkpoint entry, or a part of one.
    Entry {
        key: String,
        part: String,
    },
    Nothing,
}

/// A node that puts values into a resource.
struct Store {
    /// `None` for a node that we cannot imitate.
    op: Option<Name>,
    resource: usize,
    values: Vec<Known>,
}

impl Loader<'_> {
    /// Adds the initializer that restores the resources which the imported functions use.
    pub(super) fn import_restore_op(&mut self, meta: &MetaGraph) -> Result<()> {
        let saver = meta.saver.as_ref().filter(|_| !self.sources.is_empty());
        let Some(saver) = saver else { return Ok(()) };
        let root = self.graph.require(split_tensor(&saver.restore_op).0)?;
        let mut stores = Vec::new();
        Scope::new(&mut self.importer, self.graph, &[]).find_stores(vec![root], 0, &mut stores)?;
        stores.retain(|store| self.sources.contains_key(&store.resource));
        self.add_captured_variables(meta, &mut stores)?;
        if stores.is_empty() {
            return Ok(());
        }

        let function = self.add_initializer("restore_op");
        let ir = &mut *self.importer.ir;
        let entry = ir.body(function).ok_or_else(|| error!("a function has no body"))?;
        let mut builder = Builder::at_end(ir, entry);
        for store in stores {
            let name = &self.graph.nodes[store.resource].name;
            let is_simple = builder.operands(self.sources[&store.resource]).is_empty();
            let Some(op) = store.op.filter(|_| is_simple) else {
                bail!("'{name}' holds saved state of a kind that tfmill cannot restore")
            };
            let resource =
                builder.insert_copy(self.sources[&store.resource], &mut Mapping::default());
            builder.loc = builder.ir.loc(resource).clone();
            let mut state = OpState::of(op, builder.results(resource));
            for value in &store.values {
                let Known::Entry { key, part } = value else {
                    bail!("'{name}' is restored by a computation, which tfmill cannot follow");
                };
                let held = builder.result_type(resource).and_then(held_type);
                let value = constant(self.checkpoint.tensor(key, part)?, held)
                    .map_err(|error| error.within(format_args!("cannot restore '{name}'")))?;
                state.operands.push(builder.constant_in("tf", value));
            }
            let results = if op == "tf.Assign" { builder.result_types(resource) } else { vec![] };
            builder.build(state.results(&results));
        }
        builder.build(OpState::new("func.return"));
        Ok(())
    }

    /// With `tf.saved_model.save` of a Keras 3 model, the restore op fills other variables than the
    /// signatures read. The object graph knows which variable each function captures.
    fn add_captured_variables(&mut self, meta: &MetaGraph, stores: &mut Vec<Store>) -> Result<()> {
        let mut missed: FxHashSet<usize> = self
            .sources
            .keys()
            .copied()
            .filter(|&node| self.graph.nodes[node].op == "VarHandleOp")
            .collect();
        stores.iter().for_each(|store| _ = missed.remove(&store.resource));
        if missed.is_empty() {
            return Ok(());
        }
        let functions = ObjectGraph::decode(meta.object_graph.clone())?.functions;
        for call in self.graph.nodes {
            let Some(Value::Func(callee)) = call.attr("f") else { continue };
            let Some(function) = functions.iter().find(|function| function.key == callee.name)
            else {
                continue;
            };
            let inputs = call.inputs.iter().filter(|input| !input.starts_with('^'));
            for (input, &object) in inputs.rev().zip(function.value.captures.iter().rev()) {
                if let Some(resource) = self.graph.find(input).filter(|node| missed.remove(node))
                    && let Some(key) = self.checkpoint.key_of(object as usize)?
                {
                    let values = vec![Known::Entry { key, part: String::new() }];
                    stores.push(Store { op: Some("tf.AssignVariableOp"), resource, values });
                }
            }
        }
        Ok(())
    }
}

/// What a variable holds, given the type of its handle or reference.
fn held_type(handle: Type) -> Option<Type> {
    let is_ref = tfmill_tf::data_type::is_ref(handle);
    if is_ref {
        Some(tfmill_tf::data_type::deref(handle))
    } else {
        handle.params().first().copied()
    }
}

fn constant(tensor: Tensor, held: Option<Type>) -> Result<Attr> {
    let found = Type::of(&tensor);
    match held {
        Some(held) if held.dtype() != found.dtype() || !held.has_compatible_shape(found) => {
            bail!("the graph expects {held}, but the checkpoint has {found}")
        }
        _ => Ok(Attr::Dense(found.with_element(held.unwrap_or(found).element()), tensor)),
    }
}

/// The main graph, or one call of a function.
struct Scope<'s, 'i> {
    importer: &'s mut Importer<'i>,
    graph: &'s Graph<'s>,
    args: &'s [Known],
    /// The last constant that was read. Thousands of outputs may ask for the same list of keys.
    cached: [Option<(usize, Tensor)>; 2],
}

impl<'s, 'i> Scope<'s, 'i> {
    fn new(importer: &'s mut Importer<'i>, graph: &'s Graph<'s>, args: &'s [Known]) -> Self {
        Self { importer, graph, args, cached: [None, None] }
    }

    /// Collects the stores among the `pending` nodes and those that they depend on.
    fn find_stores(
        &mut self,
        mut pending: Vec<usize>,
        depth: usize,
        stores: &mut Vec<Store>,
    ) -> Result<()> {
        let graph = self.graph;
        let mut needed = vec![false; graph.nodes.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut needed[node], true) {
                let names =
                    graph.nodes[node].inputs.iter().map(|input| input.trim_start_matches('^'));
                pending.extend(names.filter_map(|name| graph.find(name.split(':').next()?)));
            }
        }
        for (node, _) in graph.nodes.iter().zip(needed).filter(|(_, needed)| *needed) {
            let op = match &*node.op {
                "AssignVariableOp" => Some("tf.AssignVariableOp"),
                "Assign" => Some("tf.Assign"),
                "LookupTableImport" | "LookupTableImportV2" => Some("tf.LookupTableImportV2"),
                "Identity" | "IdentityN" => continue,
                _ if self.follow_call(node, depth, stores)? => continue,
                _ => None,
            };
            if let [Known::Resource(resource), values @ ..] = &self.inputs(node)?[..]
                && (op.is_some() || values.iter().any(|value| matches!(value, Known::Entry { .. })))
            {
                stores.push(Store { op, resource: *resource, values: values.to_vec() });
            }
        }
        Ok(())
    }

    /// Returns whether `node` is a call.
    fn follow_call(
        &mut self,
        node: &NodeDef,
        depth: usize,
        stores: &mut Vec<Store>,
    ) -> Result<bool> {
        let name = match node.attr("f") {
            Some(Value::Func(callee)) => &callee.name,
            _ if self.importer.library.contains(&node.op) => &node.op,
            _ => return Ok(false),
        };
        if depth == MAX_DEPTH {
            bail!("the restore op's calls are nested too deeply, at '{name}'");
        }
        let (callee, args) = (self.importer.library.decode(name)?, self.inputs(node)?);
        let graph = Graph::of_function(name, &callee.signature.inputs, &callee.nodes)?;
        let everything = (0..callee.nodes.len()).collect();
        Scope::new(self.importer, &graph, &args)
            .find_stores(everything, depth + 1, stores)
            .map(|()| true)
    }

    fn inputs(&mut self, node: &NodeDef) -> Result<Vec<Known>> {
        let data = node.inputs.iter().filter(|input| !input.starts_with('^'));
        data.map(|input| self.trace(input)).collect()
    }

    /// The tensor that `name` is a copy of.
    fn origin(&mut self, name: &str) -> Result<Endpoint> {
        let mut end = self.importer.endpoint(self.graph, name)?;
        // Bounded, since a damaged graph may have a cycle.
        for _ in self.graph.nodes {
            let copy = self
                .graph
                .nodes
                .get(end.node)
                .filter(|node| matches!(&*node.op, "Identity" | "IdentityN"));
            let Some(input) = copy.and_then(|node| node.inputs.get(end.output)) else { break };
            end = self.importer.endpoint(self.graph, input)?;
        }
        Ok(end)
    }

    fn trace(&mut self, name: &str) -> Result<Known> {
        let end = self.origin(name)?;
        let Some(node) = self.graph.nodes.get(end.node) else {
            return Ok(self
                .args
                .get(end.node - self.graph.nodes.len())
                .cloned()
                .unwrap_or(Known::Nothing));
        };
        if node.op == "RestoreV2" {
            let (key, part) = (self.text(node, 0, end.output), self.text(node, 1, end.output));
            return Ok(key
                .zip(part)
                .map_or(Known::Nothing, |(key, part)| Known::Entry { key, part }));
        }
        let is_resource = self.graph.function.is_none() && node.op != "Const";
        Ok(if is_resource { Known::Resource(end.node) } else { Known::Nothing })
    }

    /// An element of the keys (list 0) or the parts (list 1) that a `RestoreV2` node asks for.
    fn text(&mut self, restore: &NodeDef, list: usize, index: usize) -> Option<String> {
        let node = self.origin(restore.inputs.get(list + 1)?).ok()?.node;
        if self.cached[list].as_ref().is_none_or(|(cached, _)| *cached != node) {
            let Value::Tensor(proto) = self.graph.nodes.get(node)?.attr("value")? else {
                return None;
            };
            self.cached[list] = Some((node, tensor_proto::decode(proto).ok()?));
        }
        let (_, texts) = self.cached[list].as_ref().filter(|(_, texts)| index < texts.len())?;
        if let Scalar::String(text) = texts.get(index) {
            String::from_utf8(text.into()).ok()
        } else {
            None
        }
    }
}
