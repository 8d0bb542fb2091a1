//! Writing the converted model.

use super::packed::PackedFiles;
use super::{ConvertOptions, Format, Plan, Summary, describe};
use crate::frontend::{Pending, Source};
use crate::output::replace_file;
use crate::{Diagnostic, Error, Module, PrintOptions, write_file};
use std::cell::Cell;
use std::fs::File;
use std::io::{BufWriter, Cursor, Write};
use std::path::Path;
use tfmill_c_source::CSource;
use tfmill_input::Input;
use tfmill_ir::{Bytes, Ir, Op, Severity, Traits};
use tfmill_tf_files::Message;
use tfmill_tf_io::{Entry, ExportOptions};
use tfmill_tflite_io::{Layout, Placement};

pub(super) enum Destination<'a> {
    File(&'a Path),
    Memory(&'a mut Vec<u8>),
}

impl<'a> Destination<'a> {
    pub fn path(&self) -> Option<&'a Path> {
        match self {
            Destination::File(path) => Some(path),
            Destination::Memory(_) => None,
        }
    }

    /// Windows cannot replace a file that is mapped.
    pub fn unmap_if_replaced(&self, model: &mut Input) {
        if self.path().is_some_and(|path| replaces(path, model)) {
            model.content = Bytes::copy_from_slice(&model.content);
        }
    }

    fn write(self, content: Vec<u8>) -> Result<(), Error> {
        match self {
            Destination::File(path) => return write_file(path, &content),
            Destination::Memory(result) => *result = content,
        }
        Ok(())
    }
}

fn replaces(output: &Path, model: &Input) -> bool {
    output.canonicalize().is_ok_and(|it| model.path.canonicalize().is_ok_and(|own| own == it))
}

/// A model may be replaced by its new version in the same format, but by nothing else.
pub(super) fn check_destination(
    source: &Source,
    destination: &Destination,
    options: &ConvertOptions,
) -> Result<(), Error> {
    let is_new_version = source.frontend.replaced_by.contains(&options.format);
    let output = destination.path();
    if let Some(page) = &options.report {
        let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        if output.is_some_and(|output| resolve(page) == resolve(output)) {
            return Err(Error::new(format!("--report names the output, {}", page.display())));
        }
        spare_inputs(Some(source), options, page)?;
    }
    let source = Some(source).filter(|_| !is_new_version);
    output.map_or(Ok(()), |output| spare_inputs(source, options, output))
}

/// Refuses a file that is part of `model` or holds samples.
pub(crate) fn spare_inputs(
    model: Option<&Source>,
    options: &ConvertOptions,
    file: &Path,
) -> Result<(), Error> {
    let mut inputs = model.map(Source::paths).unwrap_or_default();
    let samples = options.calibration.iter().map(|samples| samples.file.clone());
    // Of a folder, only the pictures are read.
    inputs.extend(samples.filter(|it| !it.is_dir() || tfmill_pictures::has_picture_ending(file)));
    inputs.extend(options.labels.clone());
    crate::output::spare(inputs.iter().map(|path| path.as_path()), file)
}

pub(super) fn model(
    module: &mut Module,
    plan: &Plan,
    destination: Destination,
    pending: &Pending,
    summary: &mut Summary,
) -> Result<(), Error> {
    let packed = PackedFiles::for_result(plan)?;
    if let Some(names) = packed.as_ref().map(PackedFiles::names) {
        if plan.writes_litert() {
            summary.notes.push(format!("packed files: {names}"));
        } else {
            let message = format!("this format has no place for the packed files: {names}");
            let warning = tfmill_ir::Diagnostic { severity: Severity::Warning, ..message.into() };
            summary.warnings.extend(Diagnostic::all(vec![warning]));
        }
    }
    if let (Format::Tflite, Some(path)) = (plan.format, destination.path()) {
        let must_last = replaces(path, &plan.source.input);
        return tflite_file(module, packed, path, summary, |file| {
            pending.verdict().map_err(std::io::Error::other)?;
            // Any other file can be made again after a power cut.
            if must_last { file.sync_data() } else { Ok(()) }
        });
    }
    pending.verdict()?;
    match plan.format {
        Format::Tflite => destination.write(tflite_bytes(module, packed, summary)?),
        Format::C => c_source(module, packed, destination, summary),
        Format::GraphDef => graphdef(module, destination, summary),
        Format::StableHlo => stablehlo(module, destination, summary),
        Format::Mlir => {
            let text = module.print(&PrintOptions { locations: true, ..PrintOptions::default() });
            let ops = module.ir.descendants(module.ir.module());
            summary.operators =
                ops.into_iter().filter(|&op| module.ir.dialect_name(op) == "tf").count();
            summary.bytes = text.len() as u64;
            destination.write(text.into())
        }
    }
}

/// The size that the `.tflite` file of a module would have, with its metadata.
pub(super) fn size(ir: &Ir, plan: &Plan) -> Result<u64, Error> {
    let (mut module, mut summary) = (Module { ir: ir.clone() }, Summary::default());
    module.run(&crate::Pipeline(describe::passes(ir, plan)?), &crate::RunOptions::default())?;
    match PackedFiles::for_result(plan)? {
        Some(packed) => drop(tflite_bytes(&module, Some(packed), &mut summary)?),
        None => drop(flatbuffer(&module, &mut summary)?),
    }
    Ok(summary.bytes)
}

fn flatbuffer(module: &Module, summary: &mut Summary) -> Result<Layout, Error> {
    let model = tfmill_tflite_io::export(&module.ir).map_err(|fault| Error::of(vec![fault]))?;
    summary.operators = model.subgraphs.iter().map(|graph| graph.operators.len()).sum();
    let layout = Layout::new(model, Placement::Vectors);
    summary.bytes = layout.size();
    Ok(layout)
}

/// `approve` gets the finished file before that takes its place.
fn tflite_file(
    module: &Module,
    packed: Option<PackedFiles>,
    path: &Path,
    summary: &mut Summary,
    approve: impl Fn(&File) -> std::io::Result<()>,
) -> Result<(), Error> {
    let layout = flatbuffer(module, summary)?;
    let bytes = Cell::from_mut(&mut summary.bytes);
    replace_file(path, |file| {
        layout.write_to(file)?;
        packed.iter().try_for_each(|packed| packed.append_to(file).map(|size| bytes.set(size)))?;
        approve(file)
    })
}

fn tflite_bytes(
    module: &Module,
    packed: Option<PackedFiles>,
    summary: &mut Summary,
) -> Result<Vec<u8>, Error> {
    let mut bytes = flatbuffer(module, summary)?.to_bytes().map_err(Error::new)?;
    if let Some(packed) = packed {
        summary.bytes = packed.append_to(Cursor::new(&mut bytes)).map_err(Error::new)?;
    }
    Ok(bytes)
}

fn c_source(
    module: &Module,
    packed: Option<PackedFiles>,
    destination: Destination,
    summary: &mut Summary,
) -> Result<(), Error> {
    let Some(path) = destination.path() else {
        return Err(Error::new(
            "--to c writes a source file and a header, so it needs an output path",
        ));
    };
    let header = path.with_extension("h");
    let name = header.file_name().and_then(|name| name.to_str());
    let is_quotable = |name: &&str| !name.contains(['"', '\\', '\n']);
    let Some(name) = name.filter(is_quotable).filter(|_| header != path) else {
        return Err(Error::new(format!(
            "--to c: give -o a source file such as model.c, not {}; the header goes beside it",
            path.display()
        )));
    };
    if header.is_file() && std::fs::read(&header).is_ok_and(|old| !CSource::is_replaceable(&old)) {
        return Err(Error::new(format!(
            "the header would replace {}, which tfmill did not write: move it, or give -o another name",
            header.display()
        )));
    }
    let bytes = tflite_bytes(module, packed, summary)?;
    let source = CSource::new(&module.ir, name.trim_end_matches(".h"));
    // The header is written first, but only once the larger file is ready to take its place.
    replace_file(path, |file| {
        let mut out = BufWriter::new(file);
        source.write_array(name, &bytes, &mut out)?;
        out.flush()?;
        write_file(&header, source.header(bytes.len()).as_bytes()).map_err(std::io::Error::other)
    })?;
    summary.notes.push(format!("header: {}", header.display()));
    if !source.lacking.is_empty() {
        let ops = Vec::from_iter(source.lacking).join(", ");
        summary.notes.push(format!("TFLite Micro has no kernel for {ops}; see --target micro"));
    }
    Ok(())
}

fn stablehlo(
    module: &mut Module,
    destination: Destination,
    summary: &mut Summary,
) -> Result<(), Error> {
    tfmill_tf_to_hlo::make_main(&mut module.ir);
    let ir = &module.ir;
    let computes =
        |op: &Op| !ir.has(*op, Traits::CONSTANT.and(Traits::TERMINATOR).and(Traits::FUNCTION));
    summary.operators = ir.descendants(ir.module()).into_iter().filter(computes).count();
    let Some(path) = destination.path() else {
        let mut text = Vec::new();
        tfmill_text::stream(ir, ir.module(), Default::default(), &mut text).map_err(Error::new)?;
        summary.bytes = text.len() as u64;
        return destination.write(text);
    };
    let bytes = Cell::new(0);
    replace_file(path, |file| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        tfmill_text::stream(ir, ir.module(), Default::default(), &mut out)?;
        out.flush()?;
        file.metadata().map(|metadata| bytes.set(metadata.len()))
    })?;
    summary.bytes = bytes.get();
    Ok(())
}

fn graphdef(module: &Module, destination: Destination, summary: &mut Summary) -> Result<(), Error> {
    let options = ExportOptions { entry: Entry::Runnable, ..ExportOptions::default() };
    let graph =
        tfmill_tf_io::export_graph(&module.ir, options).map_err(|fault| Error::of(vec![fault]))?;
    summary.operators = graph.nodes.len();
    summary.bytes = graph.encoded_len() as u64;
    if summary.bytes > i32::MAX as u64 {
        return Err(Error::new(format!(
            "the graph takes {} bytes, and a GraphDef holds at most 2 GiB",
            summary.bytes
        )));
    }
    summary
        .notes
        .extend(tfmill_tf_io::export_notes(&module.ir).map_err(|fault| Error::of(vec![fault]))?);
    destination.write(graph.encode_to_vec())
}
