//! Reads a tensor bundle: TensorFlow's checkpoint, an index and shards of raw data.

mod checksum;
mod slices;
mod table;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use rustc_hash::FxHashMap;
use tfmill_tensor::{DType, Tensor, element_count, map_file};

pub use checksum::Checksums;

use crate::proto::{BundleEntry, BundleHeader};
use crate::tensor_proto::{static_shape, storage_dtype, string_lengths, strings};
use crate::{Error, Result, bail, error, wire};
use tfmill_input::{links, text::check_download};

pub struct Bundle {
    prefix: PathBuf,
    main: PathBuf,
    index: table::Table,
    shard_count: u32,
    shards: FxHashMap<u32, Bytes>,
    checksums: Checksums,
}

impl Bundle {
    /// Reads `PREFIX.index`. A shard is mapped when it is first needed. `main` is the model's
    /// main file, which says where [`links`] may lead.
    pub fn open(prefix: &Path, main: &Path) -> Result<Self> {
        let path = prefix.with_added_extension("index");
        let in_index = |error: Error| error.within(path.display());
        let index = table::read(&map(&path, main)?).map_err(in_index)?;
        let header = index.get(&[][..]).and_then(|header| BundleHeader::decode(&header[..]).ok());
        let header = header.ok_or_else(|| in_index(error!("it has no header")))?;
        if header.big_endian {
            return Err(in_index(error!("it was written on a big-endian machine")));
        }
        Ok(Self {
            prefix: prefix.to_owned(),
            main: main.to_owned(),
            index,
            shard_count: header.shard_count,
            shards: FxHashMap::default(),
            checksums: Checksums::default(),
        })
    }

    /// The tensor under `key`, or the `part` of it that `RestoreV2` would be asked for.
    ///
    /// A large tensor is not read here: its checksum is left to [`Bundle::into_checksums`].
    pub fn tensor(&mut self, key: &str, part: &str) -> Result<Tensor> {
        let mut read = || {
            let entry = self.entry(key.as_bytes())?;
            let shape = static_shape(&entry.shape)?;
            let wanted = slices::parse_part(part, &shape)?;
            if entry.slices.is_empty() {
                let whole = self.data(key, &entry)?;
                return if part.is_empty() { Ok(whole) } else { Ok(whole.slice(&wanted)?) };
            }
            let mut stored = Vec::new();
            for slice in &entry.slices {
                let spans = slices::spans(slice, &shape)?;
                if slices::overlap(&spans, &wanted).is_some() {
                    stored.push((spans, self.data(key, &self.entry(&slices::key(key, slice))?)?));
                }
            }
            slices::assemble(storage_dtype(entry.dtype)?, &wanted, &stored)
        };
        read().map_err(|error| error.within(format_args!("cannot restore '{key}'")))
    }

    /// The checks that are still due on the tensors handed out.
    pub fn into_checksums(self) -> Checksums {
        self.checksums
    }

    fn entry(&self, key: &[u8]) -> Result<BundleEntry> {
        let Some(entry) = self.index.get(key) else {
            bail!("{}.index has no such entry", self.prefix.display());
        };
        Ok(BundleEntry::decode(&entry[..])?)
    }

    fn data(&mut self, key: &str, entry: &BundleEntry) -> Result<Tensor> {
        let (dtype, shape) = (storage_dtype(entry.dtype)?, static_shape(&entry.shape)?);
        let extension = format!("data-{:05}-of-{:05}", entry.shard, self.shard_count);
        let path = self.prefix.with_added_extension(extension);
        let shard = match self.shards.entry(entry.shard) {
            Entry::Occupied(mapped) => mapped.into_mut(),
            Entry::Vacant(slot) => slot.insert(map(&path, &self.main)?),
        };
        let end = entry.offset.saturating_add(entry.size);
        if end > shard.len() as u64 {
            bail!(
                "{} is cut short: it has {} bytes of at least {end}",
                path.display(),
                shard.len()
            );
        }
        let bytes = shard.slice(entry.offset as usize..end as usize);
        if dtype == DType::String {
            return string_data(&shape, bytes, entry.masked_crc, &path);
        }
        self.checksums.require(key, path, entry, &bytes)?;
        Ok(Tensor::from_bytes(dtype, &shape, bytes)?)
    }
}

fn map(path: &Path, main: &Path) -> Result<Bytes> {
    links::check(main, path)?;
    // Opening a pipe would wait for ever.
    if path.exists() && !path.is_file() {
        bail!("{} is not a file", path.display());
    }
    let content =
        map_file(path).map_err(|cause| error!("cannot read {}: {cause}", path.display()))?;
    check_download(&content).map_err(|error| Error::from(error).within(path.display()))?;
    Ok(content)
}

/// The lengths, a checksum of them, then the strings. The entry's checksum takes each length as
/// four bytes, however it is stored.
fn string_data(shape: &[usize], bytes: Bytes, masked_crc: u32, path: &Path) -> Result<Tensor> {
    let mut rest = &bytes[..];
    let lengths = string_lengths(&mut rest, element_count(shape)?)?;
    let widened: Vec<u8> =
        lengths.iter().flat_map(|&length| (length as u32).to_le_bytes()).collect();
    let crc = crc32c::crc32c_append(crc32c::crc32c(&widened), rest);
    if checksum::mask(crc) != masked_crc || wire::take(&mut rest, 4).is_none() {
        return Err(checksum::mismatch(path));
    }
    strings(shape, &lengths, bytes.slice_ref(rest))
}
