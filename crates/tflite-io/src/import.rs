//! From a file to a module: a function for each subgraph, with its signature and metadata.

mod constants;
mod regions;
mod subgraph;

use tfmill_ir::{
    Attr, Attrs, Bytes, Diagnostic, Ir, Loc, Name, Op, Result, Type, View, bail, ensure, intern,
};
use tfmill_tfl as tfl;
use tfmill_tflite_files::{self as file, Model};

use crate::locations::Origins;
use crate::{MIN_RUNTIME_VERSION, control_edges, options, tensor_type};

/// The metadata entry of a file whose constants are StableHLO's.
const KEEP_STABLEHLO_CONSTANTS: &str = "keep_stablehlo_constant";

#[derive(Clone, Default)]
pub struct ImportOptions {
    /// The tensors that the first subgraph is to return instead of its own outputs.
    pub outputs: Vec<String>,
    /// Leave out the operators that the outputs do not depend on.
    pub prune: bool,
    /// Refer to constants by their buffer, as `tfl.external_const`.
    pub external_constants: bool,
}

/// A function that was made for a subgraph.
#[derive(Clone, Copy)]
struct Callee {
    op: Op,
    name: Name,
}

/// Fills the empty module of `ir` from the contents of a file. Weights are not copied.
pub fn import(ir: &mut Ir, bytes: Bytes, settings: &ImportOptions) -> Result {
    let mut model = file::read(bytes, &options::layout).map_err(|error| error.to_string())?;
    ensure!(!model.subgraphs.is_empty(), "the .tflite file has no subgraph");
    if !settings.outputs.is_empty() {
        choose_outputs(&mut model, &settings.outputs)?;
    }
    let edges = match model.metadata.iter().find(|(name, _)| name == control_edges::METADATA_NAME) {
        Some((_, bytes)) => control_edges::decode(bytes).ok_or("the control edges are damaged")?,
        None => Vec::new(),
    };
    let origins = Origins::of(&model)?;
    let graphs = || model.subgraphs.iter().enumerate();
    let functions = graphs().map(|(index, graph)| declare(ir, index, graph));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    for (index, graph) in graphs() {
        let edges = edges.get(index).map_or(&[][..], Vec::as_slice);
        subgraph::fill(ir, functions[index].op, graph, edges, &functions, &origins, settings)?;
    }
    for (caller, name) in ir.symbol_uses(ir.module()) {
        ir.lookup(caller, name)
            .into_iter()
            .for_each(|callee| constants::widen_returned(ir, callee));
    }
    ir.set_public(functions[0].op, true);
    name_boundary(ir, functions[0].op, &model.subgraphs[0]);
    for signature in &model.signatures {
        let index = signature.subgraph as usize;
        ensure!(index < functions.len(), "the signature '{}' has no subgraph", signature.key);
        name_boundary(ir, functions[index].op, &model.subgraphs[index]);
        attach_signature(ir, functions[index].op, &model.subgraphs[index], signature)?;
    }
    regions::absorb_subgraphs(ir, &functions);
    if model.metadata.iter().any(|(name, _)| name == KEEP_STABLEHLO_CONSTANTS) {
        ir.find_all(ir.module(), tfl::Const::NAME)
            .into_iter()
            .for_each(|op| ir.rename(op, "stablehlo.constant"));
    }
    describe_module(ir, model, functions[0].op);
    Ok(())
}

fn choose_outputs(model: &mut Model, names: &[String]) -> Result {
    let graph = &mut model.subgraphs[0];
    let find = |name: &String| match graph.tensors.iter().position(|tensor| tensor.name == *name) {
        Some(index) => Ok(index as i32),
        None => Err(Diagnostic::from(format!("the model has no tensor '{name}'"))),
    };
    graph.outputs = names.iter().map(find).collect::<Result<_>>()?;
    model.signatures.retain(|signature| signature.subgraph != 0);
    Ok(())
}

fn tensor(graph: &file::Subgraph, index: i32) -> Result<&file::Tensor> {
    let found = usize::try_from(index).ok().and_then(|index| graph.tensors.get(index));
    found.ok_or_else(|| format!("the subgraph '{}' has no tensor {index}", graph.name).into())
}

/// Says which tensor a fault is about.
fn about(tensor: &file::Tensor) -> impl Fn(Diagnostic) -> Diagnostic {
    move |fault| format!("the tensor '{}' {}", tensor.name, fault.message).into()
}

fn types(graph: &file::Subgraph, indices: &[i32]) -> Result<Vec<Type>> {
    let ty = |&index: &i32| {
        let tensor = tensor(graph, index)?;
        tensor_type::type_of(tensor).map_err(about(tensor))
    };
    indices.iter().map(ty).collect()
}

fn declare(ir: &mut Ir, index: usize, graph: &file::Subgraph) -> Result<Callee> {
    let name = match graph.name.as_str() {
        "" if index == 0 => "main".to_string(),
        "" => format!("subgraph_{index}"),
        name => name.to_string(),
    };
    let (inputs, outputs) = (types(graph, &graph.inputs)?, types(graph, &graph.outputs)?);
    let op = ir.new_function(&name, &inputs, &outputs, Loc::named(name.as_str()));
    Ok(Callee { op, name: ir.add_symbol(ir.module(), op) })
}

fn name_boundary(ir: &mut Ir, function: Op, graph: &file::Subgraph) {
    let mut entry = Attrs::new();
    for (side, indices) in [("inputs", &graph.inputs), ("outputs", &graph.outputs)] {
        let tensors = indices.iter().filter_map(|&index| tensor(graph, index).ok());
        let names: Vec<&str> = tensors.map(|tensor| tensor.name.as_str()).collect();
        if !names.is_empty() {
            entry.set(side, names.join(","));
        }
    }
    ir.set_attr(function, "tf.entry_function", entry);
}

fn attach_signature(
    ir: &mut Ir,
    function: Op,
    graph: &file::Subgraph,
    signature: &file::Signature,
) -> Result {
    type SetAttrs = fn(&mut Ir, Op, usize, Attrs);
    let sides: [(_, _, SetAttrs); 2] = [
        (&graph.inputs, &signature.inputs, Ir::set_arg_attrs),
        (&graph.outputs, &signature.outputs, Ir::set_result_attrs),
    ];
    for (tensors, names, set_attrs) in sides {
        let mut unused: Vec<_> = names.iter().collect();
        for (position, &tensor) in tensors.iter().enumerate() {
            let Some(found) = unused.iter().position(|(_, index)| *index == tensor as u32) else {
                bail!("the signature '{}' has no name for tensor {tensor}", signature.key);
            };
            let path = vec![unused.remove(found).0.as_str()];
            set_attrs(ir, function, position, Attrs::new().with("tf_saved_model.index_path", path));
        }
    }
    let mut keys: Vec<String> =
        ir.get(function, "tf_saved_model.exported_names").unwrap_or_default();
    keys.push(signature.key.clone());
    ir.set_attr(function, "tf_saved_model.exported_names", keys);
    ir.set_public(function, true);
    Ok(())
}

fn describe_module(ir: &mut Ir, model: Model, first: Op) {
    let module = ir.module();
    ir.set_attr(module, "tfl.schema_version", 3);
    if !model.description.is_empty() {
        ir.set_attr(module, "tfl.description", model.description);
    }
    // The exporter works these out anew.
    let is_derived = |name: &str| {
        [MIN_RUNTIME_VERSION, control_edges::METADATA_NAME, file::debug::METADATA_NAME]
            .contains(&name)
    };
    let kept = model.metadata.into_iter().filter(|(name, _)| !is_derived(name));
    let metadata: Attrs = kept.map(|(name, bytes)| (intern(&name), Attr::Str(bytes))).collect();
    if !metadata.is_empty() {
        ir.set_attr(module, "tfl.metadata", metadata);
    }
    if ir.attrs(first).contains("tf_saved_model.exported_names") {
        ir.set_attr(module, "tf_saved_model.semantics", Attr::Unit);
    }
}
