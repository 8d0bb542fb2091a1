//! Checks a bundle's data against its CRCs.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::proto::BundleEntry;
use crate::{Error, Result, error};

/// Tensors up to this size, which may be shapes and indices, are checked before they are used.
const CHECKED_AT_ONCE: usize = 1 << 12;
/// One thread's share of a large tensor.
const PIECE: u64 = 32 << 20;
/// Small enough to stay in a core's cache between the read and the sum.
const BUFFER: usize = 128 << 10;

pub(super) fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub(super) fn mismatch(path: &Path) -> Error {
    error!("{} is damaged: the checksum does not match", path.display())
}

/// Checks that are due. They can run while the model is being compiled.
#[derive(Default)]
#[must_use]
pub struct Checksums(Vec<Due>);

struct Due {
    key: String,
    path: PathBuf,
    offset: u64,
    size: u64,
    masked_crc: u32,
}

impl Checksums {
    pub(super) fn require(
        &mut self,
        key: &str,
        path: PathBuf,
        entry: &BundleEntry,
        data: &[u8],
    ) -> Result<()> {
        let &BundleEntry { offset, size, masked_crc, .. } = entry;
        if data.len() > CHECKED_AT_ONCE {
            self.0.push(Due { key: key.to_owned(), path, offset, size, masked_crc });
        } else if mask(crc32c::crc32c(data)) != masked_crc {
            return Err(mismatch(&path));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Runs the checks on all cores, and reports the first that fails.
    pub fn verify(&self) -> Result<()> {
        let failure = self.0.par_iter().find_map_first(|due| {
            Some(due.verify().err()?.within(format_args!("cannot restore '{}'", due.key)))
        });
        failure.map_or(Ok(()), Err)
    }
}

impl Due {
    fn verify(&self) -> Result<()> {
        let piece_size = |index: u64| PIECE.min(self.size - index * PIECE);
        let crcs: io::Result<Vec<u32>> = (0..self.size.div_ceil(PIECE))
            .into_par_iter()
            .map(|index| self.crc(self.offset + index * PIECE, piece_size(index) as usize))
            .collect();
        let crcs = crcs.map_err(|cause| error!("cannot read {}: {cause}", self.path.display()))?;
        let joined = crcs.iter().zip(0..).skip(1).fold(crcs[0], |head, (&tail, index)| {
            crc32c::crc32c_combine(head, tail, piece_size(index) as usize)
        });
        if mask(joined) == self.masked_crc { Ok(()) } else { Err(mismatch(&self.path)) }
    }

    /// Reads the file rather than its mapping, whose pages would count as our memory.
    fn crc(&self, offset: u64, mut left: usize) -> io::Result<u32> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        let (mut buffer, mut crc) = (vec![0; left.min(BUFFER)], 0);
        while left > 0 {
            let run = &mut buffer[..left.min(BUFFER)];
            file.read_exact(run)?;
            crc = crc32c::crc32c_append(crc, run);
            left -= run.len();
        }
        Ok(crc)
    }
}
