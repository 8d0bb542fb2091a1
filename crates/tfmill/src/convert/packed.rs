//! The files that metadata tools zip onto the end of a `.tflite` file, such as labels.

use super::Plan;
use crate::frontend::Source;
use crate::{Error, PackedFile};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use tfmill_ir::Bytes;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// The record that ends an archive. Its last two bytes count those of a comment that follows.
const END_RECORD_BYTES: usize = 22;

pub(crate) struct PackedFiles(ZipArchive<Cursor<Bytes>>);

impl PackedFiles {
    pub fn of(source: &Source) -> Result<Option<PackedFiles>, Error> {
        if !source.frontend.is_lowered || !ends_in_archive(&source.input.content) {
            return Ok(None);
        }
        let damaged = |cause| {
            let file = source.input.path.display();
            Error::new(format!("{file}: the files that are zipped onto it are damaged: {cause}"))
        };
        let mut archive =
            ZipArchive::new(Cursor::new(source.input.content.clone())).map_err(damaged)?;
        (0..archive.len())
            .try_for_each(|at| archive.by_index_raw(at).map(drop))
            .map_err(damaged)?;
        Ok((!archive.is_empty()).then_some(PackedFiles(archive)))
    }

    /// The model's own, and the labels that the user gives, which replace a file of their name.
    pub(super) fn for_result(plan: &Plan) -> Result<Option<PackedFiles>, Error> {
        let own = PackedFiles::of(plan.source)?;
        let Some(labels) = plan.description.as_ref().and_then(|it| it.labels.as_ref()) else {
            return Ok(own);
        };
        let packed = PackedFiles::with_file(own, &labels.packed_as, labels.text().as_bytes());
        packed.map(Some).map_err(Error::new)
    }

    fn with_file(
        others: Option<PackedFiles>,
        name: &str,
        content: &[u8],
    ) -> ZipResult<PackedFiles> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        if let Some(PackedFiles(mut archive)) = others {
            for at in 0..archive.len() {
                let file = archive.by_index_raw(at)?;
                if file.name() != name {
                    writer.raw_copy_file(file)?;
                }
            }
        }
        // Apps read a packed file in place, so it cannot be compressed.
        writer.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        writer.write_all(content)?;
        ZipArchive::new(Cursor::new(writer.finish()?.into_inner().into())).map(PackedFiles)
    }

    pub fn open(&mut self, name: &str) -> ZipResult<impl Read + use<'_>> {
        self.0.by_name(name)
    }

    pub fn list(mut self) -> Vec<PackedFile> {
        let describe = |at| {
            let file = self.0.by_index_raw(at).ok()?;
            Some(PackedFile { name: file.name().into(), bytes: file.size() })
        };
        (0..).map_while(describe).collect()
    }

    pub fn names(&self) -> String {
        self.0.file_names().collect::<Vec<_>>().join(", ")
    }

    /// Adds the files to a model, and gives its new size. Readers count an archive's offsets from
    /// the start of the model, so the directory is written anew.
    pub fn append_to(&self, mut model: impl Write + Seek) -> io::Result<u64> {
        model.seek(SeekFrom::End(0))?;
        let (mut archive, mut writer) = (self.0.clone(), ZipWriter::new(model));
        writer.set_raw_comment(archive.comment().into());
        for at in 0..archive.len() {
            writer.raw_copy_file(archive.by_index_raw(at)?)?;
        }
        writer.finish()?.stream_position()
    }
}

fn ends_in_archive(content: &[u8]) -> bool {
    let ends = content.windows(END_RECORD_BYTES).rev();
    ends.zip(0..=u16::MAX).any(|(record, comment_bytes)| {
        record.starts_with(b"PK\x05\x06") && record.ends_with(&comment_bytes.to_le_bytes())
    })
}
