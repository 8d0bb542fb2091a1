//! Imports what TensorFlow 2's object graph exports: functions and variables, named by their paths.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use tfmill_ir::{Attr, Attrs, Builder, Loc, Name, OpState, Tensor, Type, Value};
use tfmill_tf::data_type;
use tfmill_tf::saved_model::{BOUND_INPUT, EXPORTED_NAMES, INDEX_PATH};
use tfmill_tf_files::proto::{
    ConcreteFunction, MetaGraph, ObjectGraph, SavedObject, Structure, Value as AttrValue,
};
use tfmill_tf_files::{Message, bail, error, tensor_proto};

use super::Loader;
use crate::Result;
use crate::import::call_defaults;
use crate::names::list;

/// An object that is reached in more ways is known by the shortest few.
const MOST_NAMES: usize = 16;

struct Objects<'a, 'l> {
    loader: &'a mut Loader<'l>,
    graph: &'a ObjectGraph,
    /// The names under which each object is exported.
    names: Vec<Vec<String>>,

    /// The symbol of each variable, constant or asset that has one, and the type of its binding.
    symbols: FxHashMap<usize, (Name, Type)>,
}

impl Loader<'_> {
    /// Exports the objects under `wanted`, or else all variables and all functions with one trace.
    pub(super) fn import_objects(&mut self, meta: &MetaGraph, wanted: &[String]) -> Result<()> {
        let graph = ObjectGraph::decode(meta.object_graph.clone())?;
        if graph.objects.is_empty() {
            bail!("it has no object graph, as TensorFlow 1 wrote none: import its signatures");
        }
        let mut names = paths(&graph);
        for (names, object) in names.iter_mut().zip(&graph.objects) {
            let is_exportable = object.variable.is_some() || traces(object).len() == 1;
            names.retain(|_| is_exportable);
        }
        if let Some(name) =
            wanted.iter().find(|name| !names.iter().any(|names| names.contains(name)))
        {
            let known = list(names.iter().flatten().map(|name| &**name));
            bail!(
                "'{name}' is neither a variable nor a function with one trace; those are {known}"
            );
        }
        names
            .iter_mut()
            .for_each(|names| names.retain(|name| wanted.is_empty() || wanted.contains(name)));

        let mut objects =
            Objects { loader: self, graph: &graph, names, symbols: FxHashMap::default() };
        for (index, object) in graph.objects.iter().enumerate() {
            match (objects.names[index].first().cloned(), traces(object)) {
                (None, _) => {}
                (Some(name), [trace]) => objects
                    .export(index, trace)
                    .map_err(|error| error.within(format_args!("'{name}'")))?,
                (Some(_), _) => drop(objects.binding(index)?),
            }
        }
        Ok(())
    }
}

/// The library functions that an object stands for.
fn traces(object: &SavedObject) -> &[String] {
    object
        .function
        .as_ref()
        .or(object.concrete_function.as_ref())
        .map_or(&[], |function| &function.traces)
}

/// The dotted paths from the root to each object, shortest first.
fn paths(graph: &ObjectGraph) -> Vec<Vec<String>> {
    let mut paths = vec![Vec::<String>::new(); graph.objects.len()];
    let mut pending = VecDeque::from([(0, String::new())]);
    while let Some((object, prefix)) = pending.pop_front() {
        for child in &graph.objects[object].children {
            let Some(known) = paths.get_mut(child.object as usize).filter(|_| child.object != 0)
            else {
                continue;
            };
            let is_cycle = known
                .iter()
                .any(|path| prefix.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')));
            if known.len() < MOST_NAMES && !is_cycle {
                known.push(format!("{prefix}{}", child.name));
                pending.push_back((child.object as usize, format!("{prefix}{}.", child.name)));
            }
        }
    }
    paths
}

/// Appends the index path of each tensor in `structure`, in the order in which they are passed.
fn index_paths(structure: &Structure, path: &mut Vec<Attr>, found: &mut Vec<Attr>) {
    if structure.tensor.is_some() {
        found.push(path.clone().into());
    }
    let positional = structure.list.iter().chain(&structure.tuple).flat_map(|list| &list.items);
    let mut keyed: Vec<_> = structure.dict.iter().flat_map(|dict| &dict.entries).collect();
    keyed.sort_by_key(|entry| &entry.key);
    keyed.extend(structure.named_tuple.iter().flat_map(|tuple| &tuple.entries));
    let positional = positional.enumerate().map(|(index, item)| (Attr::from(index), item));
    for (step, item) in
        positional.chain(keyed.into_iter().map(|entry| (entry.key.as_str().into(), &entry.value)))
    {
        path.push(step);
        index_paths(item, path, found);
        path.pop();
    }
}

impl Objects<'_, '_> {
    /// Adds an exported function that calls `trace` with its arguments and what that captures.
    fn export(&mut self, object: usize, trace: &str) -> Result<()> {
        let concrete = self.graph.functions.iter().find(|entry| entry.key == trace);
        let ConcreteFunction { captures, inputs, outputs } =
            &concrete.ok_or_else(|| error!("nothing describes '{trace}'"))?.value;
        let (mut input_paths, mut output_paths) = (Vec::new(), Vec::new());
        // The positional arguments and the keyword arguments make one list.
        for half in inputs.tuple.iter().flat_map(|pair| &pair.items) {
            index_paths(half, &mut Vec::new(), &mut input_paths);
        }
        index_paths(outputs, &mut Vec::new(), &mut output_paths);
        let bindings = captures
            .iter()
            .map(|&captured| self.binding(captured as usize))
            .collect::<Result<Vec<_>>>()?;

        let importer = &mut self.loader.importer;
        let callee = importer.mention(trace)?;
        importer.import_callees()?;
        let (parameters, results) = importer
            .ir
            .lookup(importer.ir.module(), callee)
            .map(|op| importer.ir.signature(op))
            .unwrap_or_default();
        if (parameters.len(), results.len())
            != (input_paths.len() + captures.len(), output_paths.len())
        {
            bail!("it takes or gives sparse, ragged or other composite tensors");
        }
        let symbol = importer.fresh_symbol(&format!("__sm_{}", self.names[object][0]));
        let function = importer.add_function(symbol, true);
        let mut attrs: Vec<Attrs> =
            input_paths.into_iter().map(|path| Attrs::new().with(INDEX_PATH, path)).collect();
        let mut operands = parameters[..attrs.len()]
            .iter()
            .map(|&ty| importer.add_argument(function, ty))
            .collect::<Result<Vec<Value>>>()?;
        let mut bound: FxHashMap<Name, Value> = FxHashMap::default();
        for &(symbol, ty) in &bindings {
            if !bound.contains_key(symbol) {
                bound.insert(symbol, importer.add_argument(function, ty)?);
                attrs.push(Attrs::new().with(BOUND_INPUT, Attr::Symbol(symbol)));
            }
            operands.push(bound[symbol]);
        }

        let ir = &mut *importer.ir;
        let entry = ir.body(function).ok_or_else(|| error!("a function has no body"))?;
        let mut builder = Builder::at_end(ir, entry);
        for (operand, &parameter) in operands.iter_mut().zip(parameters) {
            let held = builder
                .ty(*operand)
                .params()
                .first()
                .filter(|_| !data_type::is_resource(parameter));
            if let Some(&constant) = held {
                *operand =
                    builder.emit(OpState::of("tf.ReadVariableOp", &[*operand]).result(constant));
            }
        }
        let call = OpState::of("tf.StatefulPartitionedCall", &operands)
            .attr("f", Attr::Symbol(callee))
            .attrs(call_defaults());
        let call = builder.build(call.results(results));
        builder.build(OpState::of("func.return", builder.results(call)));
        ir.sync_signature(function);
        attrs
            .into_iter()
            .enumerate()
            .for_each(|(index, attrs)| ir.set_arg_attrs(function, index, attrs));
        for (index, path) in output_paths.into_iter().enumerate() {
            ir.set_result_attrs(function, index, Attrs::new().with(INDEX_PATH, path));
        }
        ir.set_attr(function, EXPORTED_NAMES, self.names[object].clone());
        Ok(())
    }

    /// Declares a variable, a constant or an asset, once.
    fn binding(&mut self, index: usize) -> Result<(Name, Type)> {
        if let Some(&binding) = self.symbols.get(&index) {
            return Ok(binding);
        }
        let object =
            self.graph.objects.get(index).ok_or_else(|| error!("there is no object {index}"))?;
        let binding = match object {
            SavedObject { asset: Some(asset), .. }
                if (asset.index as usize) < self.loader.assets.len() =>
            {
                (
                    self.loader.declare_asset(asset.index as usize)?,
                    Type::tensor(&[], Type::string()),
                )
            }
            SavedObject { variable: Some(variable), .. } => {
                let key = self
                    .loader
                    .checkpoint
                    .key_of(index)?
                    .ok_or_else(|| error!("the checkpoint has no value for object {index}"))?;
                let value = self.loader.checkpoint.tensor(&key, "")?;
                let ty =
                    Type::shaped(variable.shape.sizes().as_deref(), Type::of(&value).element());
                self.declare(
                    index,
                    OpState::new("tf_saved_model.global_tensor").attr("is_mutable", Attr::Unit),
                    ty,
                    value,
                )
            }
            SavedObject { constant: Some(constant), .. } => {
                let node = &self.loader.graph.nodes[self.loader.graph.require(&constant.node)?];
                let Some(AttrValue::Tensor(proto)) = node.attr("value") else {
                    bail!("'{}' is no constant", node.name)
                };
                let value = tensor_proto::decode(proto)?;
                self.declare(
                    index,
                    OpState::new("tf_saved_model.global_tensor"),
                    Type::of(&value),
                    value,
                )
            }
            _ => bail!(
                "it captures a table or another resource that only its signatures can be imported with"
            ),
        };
        self.symbols.insert(index, binding);
        Ok(binding)
    }

    fn declare(
        &mut self,
        index: usize,
        mut state: OpState,
        ty: Type,
        value: Tensor,
    ) -> (Name, Type) {
        let (importer, names) = (&mut self.loader.importer, &self.names[index]);
        let symbol = importer
            .fresh_symbol(&format!("__sm_node{index}__{}", names.first().map_or("", |name| name)));
        state.attrs.extend((!names.is_empty()).then(|| (EXPORTED_NAMES, names.clone().into())));
        let op = importer.ir.create(
            state.attr("sym_name", symbol).attr("type", ty).attr("value", value),
            Loc::Unknown,
        );
        importer.append(op);
        (symbol, data_type::handle(ty))
    }
}
