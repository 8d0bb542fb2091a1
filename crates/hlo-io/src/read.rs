//! Reading an artifact into `stablehlo` and `func` ops.

mod cursor;
mod entries;
mod ops;
mod tables;

use crate::Version;
use crate::encoding::{MAGIC, PRODUCER, section, since};
use cursor::Cursor;
use tfmill_ir::{Bytes, Ir, Op, Result, bail, ensure};

pub struct Artifact {
    /// A `builtin.module` that is in no block and has not been verified.
    pub module: Op,
    pub version: Version,
}

/// Constants share `bytes` rather than copy them.
pub fn read(ir: &mut Ir, bytes: &Bytes) -> Result<Artifact> {
    let mut cursor = Cursor::new(bytes.clone());
    ensure!(bytes.starts_with(MAGIC), "this is not MLIR bytecode");
    cursor.take(MAGIC.len())?;
    let container = cursor.varint()?;
    let producer = cursor.text()?;
    let Some(version) = producer.strip_prefix(PRODUCER) else {
        bail!(
            "this bytecode is from '{}', and no portable StableHLO artifact",
            producer.escape_debug()
        )
    };
    let version = Version::parse(version)?;
    ensure!(container < since::UNKNOWN, "version {container} of MLIR's bytecode is not supported");
    let mut sections = vec![Bytes::new(); section::PROPERTIES + 1];
    while !cursor.is_empty() {
        let (id, content) = cursor.section(bytes)?;
        *sections.get_mut(id).ok_or_else(cursor::damaged)? = content;
    }
    let tables = tables::Tables::read(bytes, container, &sections)?;
    let module = ops::module(ir, &tables, Cursor::new(sections[section::OPS].clone()))?;
    Ok(Artifact { module, version })
}
