//! The flags of `translate` for GraphDefs and SavedModels, as `tf-mlir-translate` spells them.

use crate::terminal::{Failure, Source};
use std::path::Path;
use tfmill::{
    GraphExportOptions, GraphImportOptions, GraphInput, Module, Pipeline, RunOptions,
    SavedModelImportOptions,
};

/// Lets a flag take `=true` or `=false`, as LLVM's do.
fn switch(arg: clap::Arg) -> clap::Arg {
    if arg.get_action().takes_values() || !arg.get_id().as_str().starts_with("tf_") {
        return arg;
    }
    let default =
        if arg.get_id() == "tf_set_original_tf_func_name_on_import" { "true" } else { "false" };
    let arg = arg.action(clap::ArgAction::Set).value_name("BOOL").hide_possible_values(true);
    arg.num_args(0..=1)
        .require_equals(true)
        .default_value(default)
        .hide_default_value(true)
        .default_missing_value("true")
}

#[derive(clap::Args)]
#[group(id = "tensorflow")]
#[command(mut_args = switch)]
pub struct Args {
    /// The tensors that become arguments
    #[arg(long, value_name = "A,B", default_value = "", hide_default_value = true)]
    tf_input_arrays: String,
    /// Their types; an empty entry keeps the tensor's own
    #[arg(long, value_name = "DT_FLOAT,DT_RESOURCE(4:DT_INT32)")]
    tf_input_data_types: Option<String>,
    /// Their shapes: ? is an open size, * an open rank, and nothing a scalar
    #[arg(long, value_name = "1,?,3:*")]
    tf_input_shapes: Option<String>,
    /// The tensors that become results
    #[arg(long, value_name = "A,B", default_value = "", hide_default_value = true)]
    tf_output_arrays: String,
    /// The nodes that must run
    #[arg(long, value_name = "A,B", default_value = "", hide_default_value = true)]
    tf_control_output_arrays: String,
    /// Leave out the nodes that no output needs
    #[arg(long)]
    tf_prune_unused_nodes: bool,
    /// Take _Arg and _Retval nodes for the arguments and results; exporting always makes them
    #[arg(long)]
    tf_graph_as_function: bool,
    /// Treat LegacyFedInput nodes as placeholders
    #[arg(long)]
    tf_convert_legacy_fed_inputs: bool,
    /// Name resources after their nodes, and turn Switch and Merge into tf.If and tf.While
    #[arg(long)]
    tf_upgrade_legacy: bool,
    /// Infer shapes after importing
    #[arg(long)]
    tf_enable_shape_inference_on_import: bool,
    /// Take the types of results from the nodes' _output_shapes
    #[arg(long)]
    tf_enable_unconditionally_use_set_output_shapes_on_import: bool,
    /// Record the name that each function had; on unless given =false
    #[arg(long)]
    tf_set_original_tf_func_name_on_import: bool,
    /// Mark a graph that is a function as allowing soft placement
    #[arg(long)]
    tf_enable_soft_placement_on_import: bool,
    /// Mark @main as compiled by XLA for this type of device
    #[arg(long, value_name = "TYPE")]
    tf_xla_compile_device_type: Option<String>,
    /// Export @main into the library
    #[arg(long)]
    tf_export_entry_func_to_flib: bool,
    /// Export functions under the names that were recorded for them
    #[arg(long)]
    tf_export_original_func_name: bool,
    /// The tags of the MetaGraph to import
    #[arg(long, value_name = "A,B", default_value = "", hide_default_value = true)]
    tf_savedmodel_tags: String,
    /// The signatures or objects to import; all by default
    #[arg(long, value_name = "A,B", default_value = "", hide_default_value = true)]
    tf_savedmodel_exported_names: String,
}

impl Args {
    pub fn import_graph(&self, source: Source, splats_constants: bool) -> Result<Module, Failure> {
        let mut options = GraphImportOptions::default();
        options.inputs = self.inputs()?;
        options.outputs = names(&self.tf_output_arrays);
        options.control_outputs = names(&self.tf_control_output_arrays);
        options.prune = self.tf_prune_unused_nodes;
        options.graph_as_function = self.tf_graph_as_function;
        options.legacy_fed_inputs = self.tf_convert_legacy_fed_inputs;
        options.name_resources = self.tf_upgrade_legacy;
        options.trust_output_shapes =
            self.tf_enable_unconditionally_use_set_output_shapes_on_import;
        options.note_function_names = self.tf_set_original_tf_func_name_on_import;
        options.splat_constants = splats_constants;
        options.soft_placement = self.tf_enable_soft_placement_on_import;
        options.xla_device_type = self.tf_xla_compile_device_type.clone();
        let module = Module::from_graphdef(source.bytes, &options).map_err(|error| {
            let message = error.to_string();
            Failure::Message(format!("{}: {}", source.name, message.trim_start_matches("error: ")))
        })?;
        self.finish(module, false)
    }

    pub fn import_saved_model(
        &self,
        path: &Path,
        object_graph: bool,
        lifts_variables: bool,
    ) -> Result<Module, Failure> {
        let mut options = SavedModelImportOptions::default();
        options.tags = names(&self.tf_savedmodel_tags);
        options.exported_names = names(&self.tf_savedmodel_exported_names);
        options.object_graph = object_graph;
        self.finish(Module::from_saved_model(path, &options)?, lifts_variables)
    }

    pub fn export_graph(&self, module: &Module) -> Result<String, tfmill::Error> {
        let mut options = GraphExportOptions::default();
        options.main_in_library = self.tf_export_entry_func_to_flib;
        options.original_function_names = self.tf_export_original_func_name;
        module.to_graphdef_text(&options)
    }

    /// Runs the passes that the flags stand for.
    fn finish(&self, mut module: Module, lifts_variables: bool) -> Result<Module, Failure> {
        let passes = [
            (lifts_variables, "tf-references-to-resources,tf-saved-model-lift-variables"),
            (lifts_variables, "tf-saved-model-prune-initializers"),
            (self.tf_upgrade_legacy, "tf-executor-functionalize-control-flow"),
            (self.tf_enable_shape_inference_on_import, "tf-shape-inference"),
        ];
        for (_, pipeline) in passes.into_iter().filter(|(is_wanted, _)| *is_wanted) {
            module.run(&Pipeline::parse(pipeline)?, &RunOptions::default())?;
        }
        Ok(module)
    }

    fn inputs(&self) -> Result<Vec<GraphInput>, Failure> {
        let names = names(&self.tf_input_arrays);
        let mut depth = 0;
        let is_outer_comma = move |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        };
        let types = one_each(
            "-tf-input-data-types",
            &self.tf_input_data_types,
            is_outer_comma,
            names.len(),
        )?;
        let shapes =
            one_each("-tf-input-shapes", &self.tf_input_shapes, |c| c == ':', names.len())?;
        let input = |((name, data_type), shape): ((String, &str), &str)| {
            let mut input = GraphInput::default();
            input.name = name;
            input.data_type = Some(data_type.into()).filter(|_| !data_type.is_empty());
            input.shape = if shape == "*" {
                None
            } else {
                Some(shape.split_terminator(',').map(size).collect::<Result<_, _>>()?)
            };
            Ok(input)
        };
        names.into_iter().zip(types).zip(shapes).map(input).collect()
    }
}

fn names(list: &str) -> Vec<String> {
    list.split(',').filter(|name| !name.is_empty()).map(Into::into).collect()
}

/// The entries of a flag that has one for each input, or else empty ones.
fn one_each<'a>(
    flag: &str,
    text: &'a Option<String>,
    separator: impl FnMut(char) -> bool,
    count: usize,
) -> Result<Vec<&'a str>, Failure> {
    let Some(text) = text.as_ref().filter(|text| !text.is_empty()) else {
        return Ok(vec![""; count]);
    };
    let entries: Vec<&str> = text.split(separator).collect();
    if entries.len() != count {
        return Err(Failure::Message(format!(
            "{flag} has {} entries for {count} inputs",
            entries.len()
        )));
    }
    Ok(entries)
}

fn size(text: &str) -> Result<i64, Failure> {
    let size = if text == "?" { Some(-1) } else { text.parse().ok().filter(|&size| size >= -1) };
    size.ok_or_else(|| Failure::Message(format!("-tf-input-shapes: '{text}' is not a size")))
}
