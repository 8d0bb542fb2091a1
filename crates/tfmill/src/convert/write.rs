//! Writing the converted model.

use super::{ConvertOptions, Format, Summary};
use crate::{Error, Module, PrintOptions, write_file};
use std::path::Path;

pub(super) fn model(
    module: &Module,
    path: &Path,
    options: &ConvertOptions,
    summary: &mut Summary,
) -> Result<(), Error> {
    match options.format {
        Format::Tflite => Err(Error::new("cannot write .tflite")),
        Format::Mlir => {
            let text = module.print(&PrintOptions { locations: true, ..PrintOptions::default() });
            let ops = module.ir.descendants(module.ir.module());
            summary.operators =
                ops.into_iter().filter(|&op| module.ir.dialect_name(op) == "tf").count();
            summary.bytes = text.len() as u64;
            write_file(path, text.as_bytes())
        }
    }
}
