//! Finds a SavedModel in its folder, and imports it or a GraphDef.

use std::path::{Path, PathBuf};

use tfmill_input::{Input, Selection};
use tfmill_ir::Ir;
use tfmill_tf_files::bundle::Checksums;
use tfmill_tf_files::proto::{Document, GraphDef, SavedModel};
use tfmill_tf_files::{Encoding, Format, bail, detect, error};

use crate::import::Style;
use crate::names::list;
use crate::{Result, View, frozen, saved_model};

const GRAPH_FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// What an import leaves besides the module.
#[derive(Default)]
pub struct Imported {
    /// Choices that were made for the user, who should hear of them.
    pub notes: Vec<String>,
    /// No output may be written until these have been verified.
    pub checksums: Checksums,
}

/// Imports a GraphDef or a SavedModel into an empty module, as `tf_executor` graphs.
pub fn import_model(ir: &mut Ir, input: &Input, selection: &Selection) -> Result<Imported> {
    let content = input.content.clone();
    let imported = match detect(&content) {
        Some(Format::GraphDef(encoding)) => GraphDef::read(content, encoding)
            .and_then(|graph| frozen::import(ir, &graph, selection))
            .map(|notes| Imported { notes, ..Imported::default() }),
        Some(Format::SavedModel(encoding)) => {
            SavedModel::read(content, encoding).and_then(|model| {
                saved_model::import(
                    ir,
                    &model,
                    &input.path,
                    selection,
                    View::Signatures,
                    Style::Lean,
                )
            })
        }
        None => Err(error!("it is neither a GraphDef nor a SavedModel")),
    };
    tfmill_tensor::release(&input.content);
    imported.map_err(|error| error.within(input.path.display()))
}

/// Imports a SavedModel node for node, and verifies its checkpoint.
pub fn translate_saved_model(
    ir: &mut Ir,
    input: &Input,
    view: View,
    selection: &Selection,
) -> Result<()> {
    let file = input.path.display();
    let Some(Format::SavedModel(encoding)) = detect(&input.content) else {
        bail!("{file} is not a SavedModel")
    };
    if view == View::Objects && encoding == Encoding::Text {
        bail!("{file}: the object graph is read only from the binary format");
    }
    let import =
        |model| saved_model::import(ir, &model, &input.path, selection, view, Style::Verbatim);
    let imported = SavedModel::read(input.content.clone(), encoding).and_then(import);
    imported.map_err(|error| error.within(file))?.checksums.verify()
}

/// The main file in a SavedModel's folder, or in a folder of numbered versions of one.
pub fn graph_file(folder: &Path) -> Result<PathBuf> {
    let within = |folder: &Path| {
        GRAPH_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
    };
    if let Some(file) = within(folder) {
        return Ok(file);
    }
    let entries =
        folder.read_dir().map_err(|cause| error!("cannot read {}: {cause}", folder.display()))?;
    let mut models: Vec<(String, PathBuf)> = entries
        .flatten()
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, within(&entry.path())?)))
        .collect();
    models.sort();
    // Of numbered versions, TensorFlow Serving takes the highest.
    let versions = models.iter().filter_map(|(name, file)| Some((name.parse::<u64>().ok()?, file)));
    match (versions.max(), &models[..]) {
        (Some((_, file)), _) | (None, [(_, file)]) => Ok(file.clone()),
        (None, []) => bail!("{} is not a SavedModel: it has no saved_model.pb", folder.display()),
        (None, _) => {
            let names = list(models.iter().map(|(name, _)| &**name));
            bail!("{} holds several SavedModels: give one of {names}", folder.display())
        }
    }
}
