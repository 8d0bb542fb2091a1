//! The tables that ops refer to by index.

use super::cursor::{Cursor, at, damaged};
use crate::encoding::{section, since};
use std::cell::Cell;
use tfmill_ir::{Bytes, Name, Result, intern};

/// An attribute or a type, not yet decoded.
pub struct Entry {
    pub dialect: Name,
    /// Otherwise `data` is text.
    pub is_encoded: bool,
    pub data: Bytes,
}

pub struct Tables {
    pub file: Bytes,
    /// The version of the container.
    pub version: u64,
    pub strings: Vec<Bytes>,
    /// The dialect and the rest of each op's name.
    pub op_names: Vec<(Name, Name)>,
    pub attrs: Vec<Entry>,
    pub types: Vec<Entry>,
    pub properties: Vec<Bytes>,
    /// How many more entries may be decoded. Entries that share parts could take exponential time.
    pub budget: Cell<usize>,
}

fn name(strings: &[Bytes], index: u64) -> Result<Name> {
    Ok(intern(&String::from_utf8_lossy(at(strings, index)?)))
}

impl Tables {
    pub fn read(file: &Bytes, version: u64, sections: &[Bytes]) -> Result<Tables> {
        let open = |id: usize| Cursor::new(sections[id].clone());
        let strings = strings(open(section::STRINGS))?;

        let mut cursor = open(section::DIALECTS);
        let dialects = cursor.list(|cursor| {
            let (index, has_version) = flagged_if(cursor, version >= since::DIALECT_VERSIONS)?;
            if has_version {
                cursor.section(file)?;
            }
            name(&strings, index)
        })?;
        if version >= since::OPTIONAL_LOCATIONS {
            cursor.varint()?;
        }
        let op_names = by_dialect(cursor, &dialects, |dialect, cursor| {
            Ok((dialect, name(&strings, flagged_if(cursor, version >= since::PROPERTIES)?.0)?))
        })?;

        let (mut sizes, mut data) = (open(section::ENTRY_SIZES), open(section::ENTRIES));
        let (attr_count, _) = (sizes.varint()? as usize, sizes.varint()?);
        let mut attrs = by_dialect(sizes, &dialects, |dialect, sizes| {
            let (size, is_encoded) = sizes.flagged()?;
            Ok(Entry { dialect, is_encoded, data: data.sized(size)? })
        })?;
        let types = attrs.split_off(attr_count.min(attrs.len()));

        let mut cursor = open(section::PROPERTIES);
        let properties = if cursor.is_empty() { Vec::new() } else { cursor.list(Cursor::blob)? };
        let budget = Cell::new(sections[section::OPS].len().saturating_mul(256) + (1 << 18));
        Ok(Tables {
            file: file.clone(),
            version,
            strings,
            op_names,
            attrs,
            types,
            properties,
            budget,
        })
    }
}

pub fn flagged_if(cursor: &mut Cursor, has_flag: bool) -> Result<(u64, bool)> {
    if has_flag { cursor.flagged() } else { Ok((cursor.varint()?, false)) }
}

fn strings(mut cursor: Cursor) -> Result<Vec<Bytes>> {
    let sizes = cursor.list(Cursor::varint)?;
    let string = |&size: &u64| {
        let text = cursor.sized(size.checked_sub(1).ok_or_else(damaged)?)?;
        cursor.byte().map(|_| text)
    };
    sizes.iter().rev().map(string).collect()
}

/// Lists to the end of `cursor`, each after the index of its dialect.
fn by_dialect<T>(
    mut cursor: Cursor,
    dialects: &[Name],
    mut item: impl FnMut(Name, &mut Cursor) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !cursor.is_empty() {
        let dialect = *at(dialects, cursor.varint()?)?;
        items.extend(cursor.list(|cursor| item(dialect, cursor))?);
    }
    Ok(items)
}
