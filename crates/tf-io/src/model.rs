//! Finds the model behind a path, and imports it.

use std::path::{Path, PathBuf};

use tfmill_formats::bundle::Checksums;
use tfmill_formats::proto::{Document, GraphDef, SavedModel};
use tfmill_formats::{Bytes, Encoding, Format, bail, detect, error};
use tfmill_ir::Ir;

use crate::import::Style;
use crate::names::list;
use crate::{Result, Selection, View, frozen, saved_model};

const GRAPH_FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// A model's main file, mapped.
pub struct Source {
    pub path: PathBuf,
    pub format: Format,
    pub content: Bytes,
}

/// What an import leaves besides the module.
#[derive(Default)]
pub struct Imported {
    /// Choices that were made for the user, who should hear of them.
    pub notes: Vec<String>,
    /// No output may be written until these have been verified.
    pub checksums: Checksums,
}

impl Source {
    /// `path` is a file, a SavedModel's folder, or a folder of numbered versions of one.
    pub fn open(path: &Path) -> Result<Source> {
        let path = if path.is_dir() { graph_file(path)? } else { path.to_owned() };
        let content = tfmill_tensor::map_file(&path)
            .map_err(|cause| error!("cannot read {}: {cause}", path.display()))?;
        let format = detect(&content).map_err(|error| error.within(path.display()))?;
        Ok(Source { path, format, content })
    }

    /// The folder that a SavedModel's variables and assets are under.
    pub fn folder(&self) -> &Path {
        tfmill_formats::links::folder_of(&self.path)
    }

    /// Imports a GraphDef or a SavedModel into an empty module, as `tf_executor` graphs.
    pub fn import(&self, ir: &mut Ir, selection: &Selection) -> Result<Imported> {
        selection.check_for_repeats()?;
        let content = self.content.clone();
        let imported = match self.format {
            Format::GraphDef(encoding) => GraphDef::read(content, encoding)
                .and_then(|graph| frozen::import(ir, &graph, selection))
                .map(|notes| Imported { notes, ..Imported::default() }),
            Format::SavedModel(encoding) => SavedModel::read(content, encoding).and_then(|model| {
                saved_model::import(
                    ir,
                    &model,
                    &self.path,
                    selection,
                    View::Signatures,
                    Style::Lean,
                )
            }),
            _ => Err(error!("it is neither a GraphDef nor a SavedModel")),
        };
        tfmill_tensor::release(&self.content);
        imported.map_err(|error| error.within(self.path.display()))
    }

    /// Imports a SavedModel node for node, and verifies its checkpoint. No `names` means all.
    pub fn translate(
        &self,
        ir: &mut Ir,
        view: View,
        tags: &[String],
        names: &[String],
    ) -> Result<()> {
        let Format::SavedModel(encoding) = self.format else {
            bail!("{} is not a SavedModel", self.path.display())
        };
        if view == View::Objects && encoding == Encoding::Text {
            bail!("{}: the object graph is read only from the binary format", self.path.display());
        }
        let selection = Selection { tags, signatures: names, ..Selection::default() };
        SavedModel::read(self.content.clone(), encoding)
            .and_then(|model| {
                saved_model::import(ir, &model, &self.path, &selection, view, Style::Verbatim)
            })
            .map_err(|error| error.within(self.path.display()))?
            .checksums
            .verify()
    }
}

fn graph_file(folder: &Path) -> Result<PathBuf> {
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
