//! Reading a model in whatever format it has.

use super::{ConvertOptions, Summary, boundary};
use crate::{Error, Module, ParseOptions, registry, tflite};
use std::time::Instant;
use tfmill_formats::Format;
use tfmill_formats::bundle::Checksums;
use tfmill_ir::Ir;
use tfmill_tf_io::{Selection, Source};
use tfmill_tflite_io::ImportOptions;

/// The module, and the checks on its weights that must pass before anything is written.
pub(crate) fn model(
    source: &Source,
    options: &ConvertOptions,
    summary: &mut Summary,
) -> Result<(Module, Checksums), Error> {
    let start = Instant::now();
    let ConvertOptions { signatures, tags, inputs, outputs, input_shapes, .. } = options;
    let selection = Selection { signatures, tags, inputs, outputs, input_shapes };
    let file = source.path.display().to_string();
    let is_mlir = matches!(source.format, Format::MlirText | Format::MlirBytecode);
    let mut read = match source.format {
        Format::GraphDef(_) | Format::SavedModel(_) => {
            let mut ir = Ir::new(registry::DIALECTS);
            let imported = source.import(&mut ir, &selection).map_err(Error::new)?;
            summary.notes.extend(imported.notes);
            (Module::verified(ir)?, imported.checksums)
        }
        Format::Tflite if selection != Selection::default() => {
            let flags = "--signature, --tags, --inputs, --outputs and --input-shape";
            return Err(Error::new(format!(
                "{file} is already a .tflite file: {flags} do not apply"
            )));
        }
        Format::Tflite if options.narrow_float64 => {
            return Err(Error::new(format!(
                "{file} is already a .tflite file: --narrow-float64 does not apply"
            )));
        }
        _ if [signatures, tags, inputs, outputs].iter().any(|names| !names.is_empty()) => {
            let flags = "--signature, --tags, --inputs and --outputs";
            return Err(Error::new(format!(
                "{file} is MLIR: {flags} apply only to TensorFlow's formats"
            )));
        }
        Format::MlirText => {
            let options = ParseOptions { file, ..ParseOptions::default() };
            (Module::parse(&source.content, &options)?, Checksums::default())
        }
        Format::Tflite => (
            tflite::import(source.content.clone(), &ImportOptions::default())
                .map_err(|error| error.in_file(&file))?,
            Checksums::default(),
        ),
        Format::MlirBytecode => {
            let mut ir = Ir::new(registry::DIALECTS);
            let artifact = tfmill_hlo_io::read(&mut ir, &source.content)
                .map_err(|fault| Error::new(format!("{file}: {}", fault.message)))?;
            ir.set_module(artifact.module);
            (Module::verified(ir).map_err(|error| error.in_file(&file))?, Checksums::default())
        }
    };
    if is_mlir {
        boundary::name_main(&mut read.0.ir);
        boundary::pin_inputs(&mut read.0.ir, &selection)?;
    }
    summary.timings.push(("read", start.elapsed()));
    Ok(read)
}

/// Verifies the checksums while `work` runs. Damage is reported first, as it may be why work failed.
pub(crate) fn verifying<T>(
    checksums: &Checksums,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    if checksums.is_empty() {
        return work();
    }
    let mut verdict = Ok(());
    let outcome = rayon::in_place_scope(|scope| {
        scope.spawn(|_| verdict = checksums.verify());
        work()
    });
    verdict.map_err(Error::new).and(outcome)
}
