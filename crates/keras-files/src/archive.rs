//! The zip archive that a `.keras` file is.

use std::io::{Cursor, Read};

use tfmill_tensor::{Bytes, release};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::{Result, damaged};

/// Of a config or a vocabulary.
const MOST_TEXT: u64 = 256 << 20;
/// Keras compresses nothing, but people zip its files anew. Weights hardly shrink by that.
const MOST_EXPANSION: u64 = 64;

const MEMBERS: [&str; 3] = ["metadata.json", "config.json", "model.weights.h5"];

/// Goes by the first member, so that a file that is cut short still counts.
pub fn detect(content: &[u8]) -> bool {
    let is_ours = |name: &[u8]| MEMBERS.iter().any(|member| name.starts_with(member.as_bytes()));
    let lists_config = || {
        ZipArchive::new(Cursor::new(content))
            .is_ok_and(|it| it.index_for_name(MEMBERS[2]).is_some())
    };
    content.starts_with(b"PK\x03\x04") && (content.get(30..).is_some_and(is_ours) || lists_config())
}

pub struct Archive {
    content: Bytes,
    zip: ZipArchive<Cursor<Bytes>>,
    /// How many more bytes may be unpacked.
    allowance: u64,
}

impl Archive {
    pub fn open(content: &Bytes) -> Result<Archive> {
        let zip = ZipArchive::new(Cursor::new(content.clone()))
            .map_err(|_| "it is cut short or damaged: the list of its members is missing")?;
        let allowance = MOST_TEXT.max(MOST_EXPANSION * content.len() as u64);
        Ok(Archive { content: content.clone(), zip, allowance })
    }

    pub fn text(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        self.unpack(name, MOST_TEXT)
    }

    pub fn require(&mut self, name: &str) -> Result<Vec<u8>> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    /// A large member, without reading it if it is stored as it is.
    pub fn map(&mut self, name: &str) -> Result<(Bytes, Option<Checksum>)> {
        let member = self.zip.by_name(name).map_err(|error| match error {
            ZipError::FileNotFound => missing(name),
            error => damaged(format_args!("{name}: {error}")),
        })?;
        if member.compression() != CompressionMethod::Stored {
            drop(member);
            return Ok((self.unpack(name, u64::MAX)?.unwrap_or_default().into(), None));
        }
        let (start, end) = (member.data_start(), member.data_start().saturating_add(member.size()));
        if end > self.content.len() as u64 {
            return Err(damaged(format_args!("{name} reaches beyond its end")));
        }
        let bytes = self.content.slice(start as usize..end as usize);
        Ok((bytes.clone(), Some(Checksum { bytes, expected: member.crc32() })))
    }

    fn unpack(&mut self, name: &str, most: u64) -> Result<Option<Vec<u8>>> {
        let failed = |error: &dyn std::fmt::Display| damaged(format_args!("{name}: {error}"));
        let member = match self.zip.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            member => member.map_err(|error| failed(&error))?,
        };
        let (size, most) = (member.size(), most.min(self.allowance));
        if size > most {
            return Err(format!("its {name} unpacks to more than {most} bytes"));
        }
        self.allowance -= size;
        let mut content = Vec::new();
        // The checksum is verified on reading past the end.
        member.take(size + 1).read_to_end(&mut content).map_err(|error| failed(&error))?;
        match content.len() as u64 == size {
            true => Ok(Some(content)),
            false => Err(failed(&"it has another size than is listed")),
        }
    }
}

fn missing(name: &str) -> String {
    format!("it is an incomplete .keras file, without {name}")
}

/// What the archive says of the weights.
pub struct Checksum {
    bytes: Bytes,
    expected: u32,
}

impl Checksum {
    pub fn verify(&self) -> Result<()> {
        /// So much is in memory at a time.
        const PIECE: usize = 4 << 20;
        let mut sum = flate2::Crc::new();
        for piece in self.bytes.chunks(PIECE) {
            sum.update(piece);
            if self.bytes.len() > 8 * PIECE {
                release(piece);
            }
        }
        match sum.sum() == self.expected {
            true => Ok(()),
            false => Err(damaged("its weights do not match their checksum")),
        }
    }
}
