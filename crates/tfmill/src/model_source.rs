//! Where a model is: in files, or in memory.

use crate::Error;
use std::fmt;
use std::path::{Path, PathBuf};
use tfmill_input::Input;
use tfmill_ir::Bytes;

/// A model to read. Any path turns into one.
#[derive(Clone)]
pub struct ModelSource(Place);

#[derive(Clone)]
enum Place {
    Path(PathBuf),
    Memory(Bytes),
}

impl ModelSource {
    /// The contents of a model's file, which are not copied. Such a model can read no other file,
    /// so a SavedModel with variables needs its path.
    pub fn from_bytes(content: impl AsRef<[u8]> + Send + 'static) -> ModelSource {
        ModelSource(Place::Memory(Bytes::from_owner(content)))
    }

    /// As it was given, so it may be a folder.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.0 {
            Place::Path(path) => Some(path),
            Place::Memory(_) => None,
        }
    }

    /// A folder stands for its SavedModel, or for the newest of the numbered versions in it.
    pub(crate) fn main_file(&self) -> Result<Input, Error> {
        let input = match &self.0 {
            Place::Memory(content) => Ok(Input::in_memory(content.clone())),
            Place::Path(folder) if folder.is_dir() => {
                Input::open(&tfmill_tf_io::graph_file(folder).map_err(Error::new)?)
            }
            Place::Path(file) => Input::open(file),
        };
        input.map_err(Error::new)
    }
}

impl<P: AsRef<Path>> From<P> for ModelSource {
    fn from(path: P) -> ModelSource {
        ModelSource(Place::Path(path.as_ref().into()))
    }
}

impl fmt::Debug for ModelSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Place::Path(path) => path.fmt(f),
            Place::Memory(content) => write!(f, "<{} bytes>", content.len()),
        }
    }
}
