//! From signatures to exported functions.

use tfmill_ir::{Attrs, Op, Type};
use tfmill_tf::data_type;
use tfmill_tf::saved_model::{EXPORTED_NAMES, INDEX_PATH};
use tfmill_tf_files::proto::{MetaGraph, NamedSignature, NamedTensorInfo};
use tfmill_tf_files::{bail, error};

use super::Loader;
use crate::Result;
use crate::import::{Body, Endpoint, element_type};
use crate::names::{list, natural_order, split_tensor};
use tfmill_input::{Selection, entry_function};

pub(super) const DEFAULT_KEY: &str = "serving_default";

impl Loader<'_> {
    pub(super) fn import_signatures(
        &mut self,
        meta: &MetaGraph,
        selection: &Selection,
    ) -> Result<Vec<Op>> {
        let signatures = select(meta, selection.signatures)?;
        let inputs: Vec<_> =
            signatures.iter().flat_map(|signature| &signature.value.inputs).collect();
        let outputs: Vec<_> =
            signatures.iter().flat_map(|signature| &signature.value.outputs).collect();
        require_known("--inputs", selection.inputs.iter(), "inputs", &inputs)?;
        require_known(
            "--input-shape",
            selection.input_shapes.iter().map(|entry| &entry.0),
            "inputs",
            &inputs,
        )?;
        require_known("--outputs", selection.outputs.iter(), "outputs", &outputs)?;
        let import = |signature: &&NamedSignature| {
            self.import_signature(signature, selection)
                .map_err(|error| error.within(format_args!("signature '{}'", signature.key)))
        };
        signatures.iter().map(import).collect()
    }

    fn import_signature(
        &mut self,
        signature: &NamedSignature,
        selection: &Selection,
    ) -> Result<Op> {
        let inputs = ordered(&signature.value.inputs, selection.inputs);
        let mut outputs = ordered(&signature.value.outputs, selection.outputs);
        let is_wanted =
            |port: &&NamedTensorInfo| selection.outputs.iter().any(|name| is_called(port, name));
        if outputs.iter().any(is_wanted) {
            outputs.retain(is_wanted);
        }

        let symbol = self.importer.fresh_symbol(&signature.key);
        let function = self.importer.add_function(symbol, true);
        let mut body = Body::default();
        for port in &inputs {
            let end = self.endpoint(port)?;
            let ty = selection
                .pin(&port.key, self.input_type(port, end)?, |name| is_called(port, name))?;
            if body.feeds.insert(end, self.importer.add_argument(function, ty)?).is_some() {
                bail!("the input '{}' is the same tensor as another", port.key);
            }
        }
        body.fetches = outputs.iter().map(|port| self.endpoint(port)).collect::<Result<_>>()?;
        self.import_exported(function, body)?;

        let ir = &mut *self.importer.ir;
        let index_path =
            |port: &NamedTensorInfo| Attrs::new().with(INDEX_PATH, vec![port.key.as_str()]);
        for (index, port) in inputs.iter().enumerate() {
            ir.set_arg_attrs(function, index, index_path(port));
        }
        for (index, port) in outputs.iter().enumerate() {
            ir.set_result_attrs(function, index, index_path(port));
        }
        let tensors = |ports: &[&NamedTensorInfo]| {
            ports.iter().map(|port| port.value.name.clone()).collect::<Vec<_>>()
        };
        ir.set_attr(
            function,
            "tf.entry_function",
            entry_function(&tensors(&inputs), &tensors(&outputs)),
        );
        ir.set_attr(function, EXPORTED_NAMES, vec![signature.key.as_str()]);
        Ok(function)
    }

    fn endpoint(&mut self, port: &NamedTensorInfo) -> Result<Endpoint> {
        if port.value.name.is_empty() {
            bail!("'{}' is a sparse or ragged tensor: export its parts as dense ones", port.key);
        }
        self.importer.endpoint(self.graph, &port.value.name)
    }

    /// All that the signature and the graph say of an input.
    fn input_type(&mut self, port: &NamedTensorInfo, end: Endpoint) -> Result<Type> {
        let in_graph =
            self.importer.output_types(&self.graph.nodes[end.node])?.get(end.output).copied();
        let in_graph =
            in_graph.ok_or_else(|| error!("the graph has no tensor '{}'", port.value.name))?;
        let in_graph = data_type::deref(in_graph);
        let shape = port.value.shape.as_ref().and_then(|shape| shape.sizes());
        let element = element_type(port.value.dtype).unwrap_or(in_graph.element());
        Ok(in_graph.refine(Type::shaped(shape.as_deref(), element)).unwrap_or(in_graph))
    }
}

/// The signatures under `keys`, or else all: the default one, then the rest by name.
fn select<'a>(meta: &'a MetaGraph, keys: &[String]) -> Result<Vec<&'a NamedSignature>> {
    let is_real = |signature: &&NamedSignature| !signature.key.starts_with("__saved_model_");
    let mut all: Vec<_> = meta.signatures.iter().filter(is_real).collect();
    all.sort_by(|a, b| {
        (a.key != DEFAULT_KEY).cmp(&(b.key != DEFAULT_KEY)).then(natural_order(&a.key, &b.key))
    });
    if all.is_empty() {
        bail!("it has no signatures: save it with `signatures=`, or with Keras's `model.export`");
    }
    let find = |key: &String| {
        all.iter().copied().find(|signature| signature.key == *key).ok_or_else(|| {
            let known = list(all.iter().map(|signature| &*signature.key));
            error!("--signature: there is no '{key}'; the signatures are {known}")
        })
    };
    if keys.is_empty() { Ok(all) } else { keys.iter().map(find).collect() }
}

/// A port answers to its key in the signature, and to the name of its tensor in the graph.
fn is_called(port: &NamedTensorInfo, name: &str) -> bool {
    port.key == name || split_tensor(&port.value.name) == split_tensor(name)
}

fn require_known<'a>(
    flag: &str,
    mut names: impl Iterator<Item = &'a String>,
    noun: &str,
    ports: &[&NamedTensorInfo],
) -> Result<()> {
    let Some(name) = names.find(|name| !ports.iter().any(|port| is_called(port, name))) else {
        return Ok(());
    };
    let mut keys: Vec<_> = ports.iter().map(|port| &*port.key).collect();
    keys.sort_by(|a, b| natural_order(a, b));
    keys.dedup();
    bail!("{flag}: no signature has '{name}'; the {noun} are {}", list(keys))
}

/// The ports that `first` names, in its order, and then the others in their natural order.
fn ordered<'a>(ports: &'a [NamedTensorInfo], first: &[String]) -> Vec<&'a NamedTensorInfo> {
    let position = |port: &NamedTensorInfo| {
        let by_key = first.iter().position(|name| port.key == *name);
        by_key.or_else(|| first.iter().position(|name| is_called(port, name))).unwrap_or(usize::MAX)
    };
    let mut ports: Vec<_> = ports.iter().collect();
    ports.sort_by(|a, b| position(a).cmp(&position(b)).then(natural_order(&a.key, &b.key)));
    ports
}
