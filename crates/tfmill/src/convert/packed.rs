//! The files that metadata tools zip onto the end of a `.tflite` file, such as labels.

use crate::Error;
use crate::frontend::Source;
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use tfmill_ir::Bytes;
use zip::{ZipArchive, ZipWriter};

/// The record that ends an archive. Its last two bytes count those of a comment that follows.
const END_RECORD_BYTES: usize = 22;

pub(super) struct PackedFiles(ZipArchive<Cursor<Bytes>>);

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
