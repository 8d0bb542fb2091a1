//! Files mapped into memory, and giving their pages back.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use bytes::Bytes;
use memmap2::Mmap;

/// `Bytes` hides its owner, so mappings are found again by address.
static MAPPINGS: RwLock<Vec<Weak<Mmap>>> = RwLock::new(Vec::new());

struct Mapping(Arc<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The contents of a file, mapped if it can be and read otherwise.
pub fn map_file(path: impl AsRef<Path>) -> io::Result<Bytes> {
    map_open_file(File::open(path)?)
}

/// As [`map_file`], for a file that may have no name.
pub fn map_open_file(mut file: File) -> io::Result<Bytes> {
    // Reading one may never end.
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_char_device(&file.metadata()?.file_type()) {
        return Err(io::Error::other("it is a device, not a file"));
    }
    // SAFETY: the mapping is read-only, and tfmill replaces files by renaming, never in place.
    // Like any tool that maps its input, it relies on no other process changing that meanwhile.
    let map = match unsafe { Mmap::map(&file) } {
        Ok(map) if !map.is_empty() => Arc::new(map),
        _ => {
            let mut contents = Vec::new();
            file.read_to_end(&mut contents)?;
            return Ok(contents.into());
        }
    };
    let mut mappings = MAPPINGS.write().unwrap_or_else(PoisonError::into_inner);
    mappings.retain(|map| map.strong_count() > 0);
    mappings.push(Arc::downgrade(&map));
    Ok(Bytes::from_owner(Mapping(map)))
}

fn mapping_of(bytes: &[u8]) -> Option<Arc<Mmap>> {
    let mappings = MAPPINGS.read().unwrap_or_else(PoisonError::into_inner);
    mappings
        .iter()
        .filter_map(Weak::upgrade)
        .find(|map| map.as_ptr_range().contains(&bytes.as_ptr()))
}

pub(crate) fn is_mapped(bytes: &[u8]) -> bool {
    mapping_of(bytes).is_some()
}

/// Stops mapped `bytes` from counting as resident memory. They stay readable.
pub fn release(bytes: &[u8]) {
    #[cfg(unix)]
    if let Some(map) = mapping_of(bytes).filter(|_| !bytes.is_empty()) {
        let offset = bytes.as_ptr().addr() - map.as_ptr().addr();
        let advice = memmap2::UncheckedAdvice::DontNeed;
        // SAFETY: the range lies in a live, shared, read-only file mapping, whose pages come back
        // with the same contents. A refusal only leaves them resident.
        let _ = unsafe { map.unchecked_advise_range(advice, offset, bytes.len()) };
    }
    #[cfg(not(unix))]
    let _ = bytes;
}
