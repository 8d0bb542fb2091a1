//! Internal to tfmill: what every front end is given, a model's main file and the part of the model
//! that the user asks for.
//!
//! Errors are messages for the user. The caller puts the file's name before them.

pub mod links;
mod selection;
pub mod text;

pub use selection::{Selection, entry_function};

use std::path::{Path, PathBuf};
use tfmill_ir::Bytes;

pub type Result<T = ()> = std::result::Result<T, String>;

/// A model's main file, mapped.
pub struct Input {
    pub path: PathBuf,
    pub content: Bytes,
}

impl Input {
    pub fn open(path: &Path) -> Result<Input> {
        let content = tfmill_tensor::map_file(path)
            .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        Ok(Input { path: path.into(), content })
    }

    /// The folder that the model's other files are under.
    pub fn folder(&self) -> &Path {
        links::folder_of(&self.path)
    }
}
