//! SavedModels and GraphDefs.

use super::{Flag, Frontend, Model, PLAIN, Pending};
use crate::{Error, Module, registry};
use tfmill_input::{Input, Selection};
use tfmill_ir::Ir;
use tfmill_rewrite::Pipeline;
use tfmill_tf_files::{Format, detect};
use tfmill_tf_io::Imported;
use tfmill_tf_passes::{executor, saved_model, variables};

/// The importer says which of these a model has no use for.
const FLAGS: &[Flag] =
    &[Flag::Signature, Flag::Tags, Flag::Inputs, Flag::Outputs, Flag::InputShape];

pub static SAVED_MODEL: Frontend = Frontend {
    name: "saved_model",
    title: "SavedModel",
    noun: "a SavedModel",
    detects: |content| matches!(detect(content), Some(Format::SavedModel(_))),
    takes: FLAGS,
    read,
    passes: freeze,
    companions: |input| ["variables", "assets"].map(|name| input.folder().join(name)).into(),
    ..PLAIN
};

pub static GRAPHDEF: Frontend = Frontend {
    name: "graphdef",
    title: "GraphDef",
    noun: "a GraphDef",
    detects: |content| matches!(detect(content), Some(Format::GraphDef(_))),
    takes: FLAGS,
    read,
    passes: freeze,
    replaced_by: &[crate::Format::GraphDef],
    has_signatures: false,
    ..PLAIN
};

fn read(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let mut ir = Ir::new(registry::DIALECTS);
    let Imported { notes, checksums } =
        tfmill_tf_io::import_model(&mut ir, input, selection).map_err(Error::new)?;
    let pending = match checksums.is_empty() {
        true => Pending::default(),
        false => Pending::new(Box::new(move || checksums.verify().map_err(Error::new))),
    };
    Ok(Model { module: Module::verified(ir)?, notes, pending })
}

/// From graphs to functions of plain `tf` ops, with constants for the variables that nothing writes.
pub fn freeze(input: &Input) -> Pipeline {
    Pipeline::default()
        .then_with(&saved_model::ASSET_SINKING, |it| it.saved_model_dir = input.folder().into())
        // A branch that only training takes may hold ops that have no resource counterpart.
        .then(&[&executor::SWITCH_FOLD, &executor::GRAPH_PRUNING])
        .then(&[&variables::REFERENCES_TO_RESOURCES, &executor::FUNCTIONALIZE_CONTROL_FLOW])
        .then(&[&executor::EXECUTOR_TO_FUNCTIONAL, &saved_model::OPTIMIZE_GLOBAL_TENSORS])
        .then_with(&saved_model::FREEZE_GLOBAL_TENSORS, |it| it.allow_mutable_tensors = true)
        .then(&[&variables::FREEZE_VARIABLES])
}
