//! Reading a model in whatever format it has.

use super::{ConvertOptions, Summary};
use crate::{Error, Module, ParseOptions};
use std::path::Path;

pub(super) fn model(path: &Path, _: &ConvertOptions, _: &mut Summary) -> Result<Module, Error> {
    let file = path.display().to_string();
    let text = tfmill_tensor::map_file(path)
        .map_err(|error| Error::new(format!("cannot read {file}: {error}")))?;
    Module::parse(text, &ParseOptions { file, ..ParseOptions::default() })
}
