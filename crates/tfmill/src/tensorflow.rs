//! Between a [`Module`] and TensorFlow's own formats, without optimizing.

use crate::frontend::{self, Source};
use crate::{Error, Module, job, registry};
use std::path::Path;
use tfmill_input::Selection;
use tfmill_ir::{Attrs, Ir, Type};
use tfmill_tf_files::proto::{Document, GraphDef};
use tfmill_tf_files::text::schema::data_type_number;
use tfmill_tf_files::{Bytes, Format, detect};
use tfmill_tf_io::{Entry, ExportOptions, Feed, GraphOptions, View, translate_saved_model};

/// How [`Module::from_graphdef`] imports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GraphImportOptions {
    /// The tensors that become the arguments of `@main`.
    pub inputs: Vec<GraphInput>,
    /// The tensors that it returns.
    pub outputs: Vec<String>,
    /// The nodes that it must run.
    pub control_outputs: Vec<String>,
    /// Leave out the nodes that no output needs.
    pub prune: bool,
    /// Take `_Arg` and `_Retval` nodes for the inputs and outputs.
    pub graph_as_function: bool,
    /// Treat `LegacyFedInput` nodes as placeholders.
    pub legacy_fed_inputs: bool,
    /// Give each resource without a shared name that of its node.
    pub name_resources: bool,
    /// Take the types of results from the nodes' `_output_shapes`.
    pub trust_output_shapes: bool,
    /// Record in `tf._original_func_name` the name that each function had.
    pub note_function_names: bool,
    /// Replace each numeric constant of several elements by its first one, repeated.
    pub splat_constants: bool,
    /// With `graph_as_function`, the `allow_soft_placement` of `@main`.
    pub soft_placement: bool,
    /// The `_xla_compile_device_type` of `@main`.
    pub xla_device_type: Option<String>,
}

/// A tensor of a graph that is fed from outside.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GraphInput {
    /// `node` or `node:1`.
    pub name: String,
    /// Such as `DT_FLOAT`, or `DT_RESOURCE(4,8:DT_FLOAT)` with what it holds. `None` keeps its own.
    pub data_type: Option<String>,
    /// Its sizes, with -1 for an open one; `None` if even the rank is open.
    pub shape: Option<Vec<i64>>,
}

/// How [`Module::from_saved_model`] imports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SavedModelImportOptions {
    /// The tags of the MetaGraph; empty means the only one, or else `serve`.
    pub tags: Vec<String>,
    /// What to export; empty means all.
    pub exported_names: Vec<String>,
    /// Export the functions and variables of TensorFlow 2's object graph, not the signatures.
    pub object_graph: bool,
}

/// How [`Module::to_graphdef_text`] exports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GraphExportOptions {
    /// Put `@main` into the library like any other function, and leave the graph empty.
    pub main_in_library: bool,
    /// Give functions the names in their `tf._original_func_name`.
    pub original_function_names: bool,
}

impl Module {
    /// Imports a GraphDef, binary or text, node for node into a `tf_executor.graph`.
    pub fn from_graphdef(
        content: impl Into<Vec<u8>>,
        options: &GraphImportOptions,
    ) -> Result<Module, Error> {
        job::contain("reading the model", || {
            let content = Bytes::from(content.into());
            let is_graph =
                frontend::detect(&content).map_err(Error::new)?.name == frontend::GRAPHDEF.name;
            let Some(Format::GraphDef(encoding)) = detect(&content).filter(|_| is_graph) else {
                return Err(Error::new("it is not a GraphDef"));
            };
            let graph = GraphDef::read(content, encoding).map_err(Error::new)?;
            let mut ir = Ir::new(registry::DIALECTS);
            tfmill_tf_io::import_graph(&mut ir, graph, &options.resolve()?).map_err(Error::new)?;
            if options.splat_constants {
                splat_constants(&mut ir);
            }
            Module::verified(ir)
        })
    }

    /// Imports a SavedModel with `tf_saved_model` semantics. An initializer gives the variables
    /// their values; the pass `tf-saved-model-lift-variables` makes global tensors of them.
    pub fn from_saved_model(
        path: impl AsRef<Path>,
        options: &SavedModelImportOptions,
    ) -> Result<Module, Error> {
        job::contain("reading the model", || {
            let view = if options.object_graph { View::Objects } else { View::Signatures };
            let mut ir = Ir::new(registry::DIALECTS);
            let (tags, signatures) = (&options.tags, &options.exported_names);
            let selection = Selection { tags, signatures, ..Selection::default() };
            let source = Source::open(&path.as_ref().into())?;
            translate_saved_model(&mut ir, &source.input, view, &selection).map_err(Error::new)?;
            Module::verified(ir)
        })
    }

    /// Exports graphs that have an island for each op, in protobuf's text format.
    pub fn to_graphdef_text(&self, options: &GraphExportOptions) -> Result<String, Error> {
        job::contain("writing", || {
            let entry = if options.main_in_library { Entry::Library } else { Entry::ArgNodes };
            let options =
                ExportOptions { entry, original_function_names: options.original_function_names };
            let graph = tfmill_tf_io::export_graph(&self.ir, options);
            Ok(graph.map_err(|fault| Error::of(vec![fault]))?.to_text())
        })
    }
}

impl GraphImportOptions {
    fn resolve(&self) -> Result<GraphOptions, Error> {
        if self.graph_as_function && self.inputs.len() + self.outputs.len() > 0 {
            return Err(Error::new(
                "a graph that is a function names its inputs and outputs itself",
            ));
        }
        let feed = |input: &GraphInput| {
            let named = |name| {
                element_type(name)
                    .ok_or_else(|| Error::new(format!("'{name}' is not a type such as DT_FLOAT")))
            };
            let element = input.data_type.as_deref().map(named).transpose()?;
            Ok(Feed { name: input.name.clone(), element, shape: input.shape.clone() })
        };
        let mut main_attrs = Attrs::new();
        main_attrs.extend(
            self.graph_as_function.then(|| ("allow_soft_placement", self.soft_placement.into())),
        );
        main_attrs.extend(
            self.xla_device_type.clone().map(|device| ("_xla_compile_device_type", device.into())),
        );
        Ok(GraphOptions {
            inputs: self.inputs.iter().map(feed).collect::<Result<_, Error>>()?,
            outputs: self.outputs.clone(),
            control_outputs: self.control_outputs.clone(),
            prune: self.prune,
            graph_as_function: self.graph_as_function,
            legacy_fed_inputs: self.legacy_fed_inputs,
            name_resources: self.name_resources,
            trust_output_shapes: self.trust_output_shapes,
            note_function_names: self.note_function_names,
            main_attrs,
        })
    }
}

fn element_type(text: &str) -> Option<Type> {
    let plain = |name| tfmill_tf::data_type::from_number(data_type_number(name)?);
    let Some((holder, held)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
        return plain(text);
    };
    let holder = plain(holder).filter(|_| matches!(holder, "DT_RESOURCE" | "DT_VARIANT"))?;
    let (sizes, element) = held.rsplit_once(':').unwrap_or(("", held));
    let size = |size: &str| if size == "?" { Some(-1) } else { size.parse().ok() };
    let sizes: Option<Vec<i64>> = sizes.split_terminator(',').map(size).collect();
    let shape = if held.starts_with("*:") { None } else { Some(sizes?) };
    Some(Type::dialect(holder.dialect_name()?, &[Type::shaped(shape.as_deref(), plain(element)?)]))
}

fn splat_constants(ir: &mut Ir) {
    for op in ir.find_all(ir.module(), "tf.Const") {
        let Some(tfmill_ir::Attr::Dense(ty, tensor)) = ir.attr(op, "value").cloned() else {
            continue;
        };
        let first =
            (tensor.len() > 1 && tensor.dtype() != tfmill_ir::DType::String).then(|| tensor.get(0));
        if let Some(Ok(splat)) =
            first.map(|first| tfmill_ir::Tensor::splat(tensor.dtype(), tensor.shape(), first))
        {
            ir.set_attr(op, "value", tfmill_ir::Attr::Dense(ty, splat));
        }
    }
}
