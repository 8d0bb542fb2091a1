//! Internal to tfmill: what every front end is given, a model's main file and the part of the model
//! that the user asks for.
//!
//! Errors are messages for the user. The caller puts the file's name before them.

pub mod links;
mod selection;
pub mod text;

pub use selection::{Selection, entry_function, list};

use std::path::{Path, PathBuf};
use tfmill_ir::Bytes;

pub type Result<T = ()> = std::result::Result<T, String>;

/// Stands for the path of a model that is in no file, and so may read no other.
const IN_MEMORY: &str = "<model bytes>";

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

    pub fn in_memory(content: Bytes) -> Input {
        Input { path: IN_MEMORY.into(), content }
    }

    pub fn is_in_memory(&self) -> bool {
        self.path == Path::new(IN_MEMORY)
    }

    /// The folder that the model's other files are under.
    pub fn folder(&self) -> &Path {
        links::folder_of(&self.path)
    }
}
