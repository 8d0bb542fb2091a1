//! The sorted key-value table, in LevelDB's layout, that is a bundle's index.

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::checksum::mask;
use crate::wire::{fixed, take, varint};
use crate::{Result, bail, error};

pub(super) const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER_SIZE: usize = 48;
/// Keys share prefixes, but TensorFlow spells every sixteenth in full.
const MOST_EXPANSION: usize = 64;

pub(super) type Table = FxHashMap<Vec<u8>, Bytes>;

pub(super) fn read(file: &Bytes) -> Result<Table> {
    let damaged = || error!("it is damaged");
    let Some(footer) = file.last_chunk::<FOOTER_SIZE>().filter(|f| f.ends_with(&MAGIC)) else {
        bail!("it is cut short, or not the index of a checkpoint");
    };
    let mut footer = &footer[..];
    let _meta_index = handle(&mut footer);
    let index = block(file, handle(&mut footer).ok_or_else(damaged)?)?;
    let mut handles = Vec::new();
    each_entry(index, |_, mut value| handles.push(handle(&mut value))).ok_or_else(damaged)?;
    let mut table = Table::default();
    // Blocks that overlap would let a small file claim any number of entries.
    let handles: Vec<_> = handles.into_iter().collect::<Option<_>>().ok_or_else(damaged)?;
    if handles.array_windows().any(|[(offset, size), next]| offset.saturating_add(*size) >= next.0)
    {
        return Err(damaged());
    }
    for handle in handles {
        let insert = |key: &[u8], value| drop(table.insert(key.to_vec(), file.slice_ref(value)));
        each_entry(block(file, handle)?, insert).ok_or_else(damaged)?;
    }
    Ok(table)
}

/// A block's offset and size.
fn handle(input: &mut &[u8]) -> Option<(u64, u64)> {
    Some((varint(input)?, varint(input)?))
}

/// The content of a block, once its checksum is found right.
fn block(mut file: &[u8], (offset, size): (u64, u64)) -> Result<&[u8]> {
    let mut parts = || {
        take(&mut file, offset)?;
        Some((take(&mut file, size.checked_add(1)?)?, fixed(&mut file, 4)?))
    };
    match parts() {
        None => bail!("it is cut short or damaged"),
        Some((block, crc)) if u64::from(mask(crc32c::crc32c(block))) != crc => {
            bail!("it is damaged: a checksum does not match")
        }
        Some(([content @ .., 0], _)) => Ok(content),
        Some(_) => bail!("it is compressed, which TensorFlow's own checkpoints never are"),
    }
}

fn each_entry<'a>(block: &'a [u8], mut visit: impl FnMut(&[u8], &'a [u8])) -> Option<()> {
    let (rest, restarts) = block.split_last_chunk::<4>()?;
    let restart_bytes = (u32::from_le_bytes(*restarts) as usize).checked_mul(4)?;
    let mut entries = rest.get(..rest.len().checked_sub(restart_bytes)?)?;
    let (mut key, mut budget) = (Vec::new(), block.len().saturating_mul(MOST_EXPANSION));
    while !entries.is_empty() {
        let input = &mut entries;
        let (shared, fresh, value_size) = (varint(input)?, varint(input)?, varint(input)?);
        key.truncate(usize::try_from(shared).ok().filter(|&shared| shared <= key.len())?);
        key.extend_from_slice(take(input, fresh)?);
        budget = budget.checked_sub(key.len())?;
        visit(&key, take(input, value_size)?);
    }
    Some(())
}
