//! From a module to a model: its subgraphs, signatures, versions and metadata.

mod initial_shapes;
mod names;
mod operators;
mod tensors;

use rustc_hash::FxHashMap;
use tfmill_ir::{Attrs, Block, Bytes, Ir, Op, Result, Value, bail, ensure};
use tfmill_tfl::Release;
use tfmill_tflite_files::{self as file, Model};

use crate::locations::Recorder;
use crate::{MIN_RUNTIME_VERSION, control_edges};
use initial_shapes::InitialShapes;
use tensors::Tensors;

/// The signature that the runtime's plain interface runs, so its subgraph comes first.
const PRIMARY_SIGNATURE: &str = "serving_default";
/// Runtimes expect their version in a field of this many bytes.
const VERSION_FIELD: usize = 16;

/// What becomes one subgraph: a function's body, or a region.
#[derive(Clone)]
struct Source {
    name: String,
    block: Block,
    /// Values from outside, which arrive as inputs after the block's arguments.
    captures: Vec<Value>,
    /// Whether they also leave as outputs, as in the body of a loop.
    hands_on_captures: bool,
}

struct Exporter<'a> {
    ir: &'a Ir,
    initial_shapes: InitialShapes,
    /// Every subgraph that is known so far, at its index.
    sources: Vec<Source>,
    functions: FxHashMap<Op, usize>,
    runtime: Release,
    debug_info: Option<Recorder>,
}

#[derive(Clone, Copy, Default)]
pub struct ExportOptions {
    /// Keep the location of each operator.
    pub debug_metadata: bool,
}

/// Describes the module as a file. Weights are not computed yet.
///
/// Functions follow TensorFlow's conventions: `tf.entry_function` names the tensors at their
/// boundary, and `tf_saved_model.exported_names` and `index_path` make signatures.
pub fn export(ir: &Ir) -> Result<Model> {
    export_with(ir, ExportOptions::default())
}

pub fn export_with(ir: &Ir, options: ExportOptions) -> Result<Model> {
    let mut functions = ir.functions(ir.module());
    functions.retain(|&function| ir.body(function).is_some());
    ensure!(!functions.is_empty(), "the module has no function to write");
    functions.sort_by_key(|&function| precedence(ir, function));

    let mut exporter = Exporter {
        ir,
        initial_shapes: InitialShapes::of(ir, &functions),
        sources: functions.iter().map(|&function| source(ir, function)).collect::<Result<_>>()?,
        functions: functions.iter().copied().zip(0..).collect(),
        runtime: [1, 5, 0],
        debug_info: options.debug_metadata.then(Recorder::default),
    };
    let (mut subgraphs, mut edges) = (Vec::new(), Vec::new());
    while let Some(source) = exporter.sources.get(subgraphs.len()).cloned() {
        let (subgraph, control) = exporter.subgraph(&source)?;
        subgraphs.push(subgraph);
        edges.push(control);
    }
    unify_versions(&mut subgraphs);

    let mut signatures = Vec::new();
    for (index, (&function, subgraph)) in functions.iter().zip(&subgraphs).enumerate() {
        signatures.extend(signatures_of(ir, function, index, subgraph));
    }
    let description = ir.get(ir.module(), "tfl.description").unwrap_or("tfmill".to_string());
    let mut metadata = metadata(ir, exporter.runtime, &edges)?;
    metadata.extend(exporter.debug_info.as_ref().map(Recorder::metadata));
    Ok(Model { description, subgraphs, signatures, metadata, buffer_per_tensor: false })
}

fn signature_keys(ir: &Ir, function: Op) -> Vec<String> {
    let keys: Vec<String> = ir.get(function, "tf_saved_model.exported_names").unwrap_or_default();
    // TensorFlow keeps these names for initializers.
    keys.into_iter().filter(|key| !key.starts_with("__tf_saved_model_")).collect()
}

fn precedence(ir: &Ir, function: Op) -> usize {
    let keys = signature_keys(ir, function);
    let claims = [
        ir.symbol_name(function) == Some("main"),
        keys.iter().any(|key| key == PRIMARY_SIGNATURE),
        !keys.is_empty(),
        ir.attrs(function).contains("tf.entry_function"),
    ];
    claims.iter().position(|&holds| holds).unwrap_or(claims.len())
}

fn source(ir: &Ir, function: Op) -> Result<Source> {
    let &[block] = ir.blocks(ir.regions(function)[0]) else {
        return Err(ir.error(function, "has several blocks, which a .tflite file cannot hold"));
    };
    let name = ir.symbol_name(function).unwrap_or_default().to_string();
    Ok(Source { name, block, captures: Vec::new(), hands_on_captures: false })
}

impl Exporter<'_> {
    fn subgraph(&mut self, source: &Source) -> Result<(file::Subgraph, control_edges::Edges)> {
        let ir = self.ir;
        let owner = ir.block_owner(source.block).unwrap_or(ir.module());
        let blame = |fault: tfmill_ir::Diagnostic| fault.or_at(ir, owner);
        let mut graph = operators::Graph::new(Tensors::new(ir));
        let inputs = ir.args(source.block).iter().chain(&source.captures);
        let inputs = inputs.map(|&value| graph.tensors.define(value, &self.initial_shapes));
        let inputs = inputs.collect::<Result<Vec<_>>>().map_err(blame)?;

        let mut locations = Vec::new();
        for op in ir.ops(source.block).filter(|&op| ir.next(op).is_some()) {
            self.operator(&mut graph, op).map_err(|fault| fault.or_at(ir, op))?;
            locations.resize(graph.operators.len(), ir.loc(op));
        }

        let handed_on = source.captures.iter().filter(|_| source.hands_on_captures);
        let outputs = ir.yielded(source.block).iter().chain(handed_on);
        let outputs = outputs.map(|&value| graph.tensors.index(value));
        let outputs = outputs.collect::<Result<Vec<_>>>().map_err(blame)?;
        let tensors = graph.tensors.finish(owner, &inputs, &outputs);
        let (name, operators) = (source.name.clone(), graph.operators);
        let mut subgraph =
            file::Subgraph { name, tensors, inputs, outputs, operators, debug_index: None };
        if let Some(recorder) = &mut self.debug_info {
            recorder.subgraph(&mut subgraph, &locations);
        }
        Ok((subgraph, graph.edges))
    }
}

/// Tools expect one entry for each builtin, and a kernel's later versions do all that earlier do.
fn unify_versions(subgraphs: &mut [file::Subgraph]) {
    let mut latest: FxHashMap<i32, i32> = FxHashMap::default();
    for operator in subgraphs.iter().flat_map(|graph| &graph.operators) {
        let version = latest.entry(operator.code.builtin).or_default();
        *version = operator.code.version.max(*version);
    }
    for operator in subgraphs.iter_mut().flat_map(|graph| &mut graph.operators) {
        operator.code.version = latest[&operator.code.builtin];
    }
}

fn signatures_of(
    ir: &Ir,
    function: Op,
    index: usize,
    graph: &file::Subgraph,
) -> Vec<file::Signature> {
    let named = |tensors: &[i32], attrs: for<'a> fn(&'a Ir, Op, usize) -> &'a Attrs| {
        let entry = |(position, &tensor): (usize, &i32)| {
            let path = attrs(ir, function, position).get("tf_saved_model.index_path");
            let name = path.and_then(|path| path.as_array()?.first()?.get());
            (name.unwrap_or_else(|| graph.tensors[tensor as usize].name.clone()), tensor as u32)
        };
        tensors.iter().enumerate().map(entry).collect()
    };
    let signature = |key| file::Signature {
        key,
        subgraph: index as u32,
        inputs: named(&graph.inputs, Ir::arg_attrs),
        outputs: named(&graph.outputs, Ir::result_attrs),
    };
    signature_keys(ir, function).into_iter().map(signature).collect()
}

fn metadata(
    ir: &Ir,
    runtime: Release,
    edges: &[control_edges::Edges],
) -> Result<Vec<(String, Bytes)>> {
    let mut version = runtime.map(|part| part.to_string()).join(".").into_bytes();
    version.resize(VERSION_FIELD, 0);
    let mut entries = vec![(MIN_RUNTIME_VERSION.to_string(), version.into())];
    if edges.iter().any(|edges| !edges.is_empty()) {
        entries.push((control_edges::METADATA_NAME.into(), control_edges::encode(edges).into()));
    }
    let given: Attrs = ir.get(ir.module(), "tfl.metadata").unwrap_or_default();
    for (name, value) in given.iter().filter(|(name, _)| *name != MIN_RUNTIME_VERSION) {
        let Some(bytes) = value.get() else { bail!("the metadata '{name}' is not a string") };
        entries.push((name.to_string(), bytes));
    }
    Ok(entries)
}
