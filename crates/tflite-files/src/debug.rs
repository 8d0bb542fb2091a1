//! Where each operator came from: a flatbuffer of its own, in a metadata entry.

use bytes::Bytes;

use crate::Result;
use crate::encode::{Encoder, Offset, Slot};
use crate::table::{File, Table};

pub const METADATA_NAME: &str = "debug_metadata";

/// The members of the union of locations.
const CALL_SITE: u8 = 1;
const FILE: u8 = 2;
const FUSED: u8 = 3;
const NAMED: u8 = 4;
const UNKNOWN: u8 = 6;
/// What we need is the first member of the other two unions.
const FIRST: u8 = 1;

/// Its parts are indices into [`DebugInfo::locations`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Unknown,
    File { file: String, line: u32, column: u32 },
    Named(String, u32),
    Fused(Vec<u32>),
    CallSite { callee: u32, caller: u32 },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DebugInfo {
    pub locations: Vec<Location>,
    /// For each operator of each subgraph, its locations.
    pub subgraphs: Vec<Vec<Vec<u32>>>,
}

impl DebugInfo {
    pub fn read(bytes: Bytes) -> Result<DebugInfo> {
        let file = File::new(&bytes);
        let Some(&table) = file.root()?.children(1, Ok)?.first() else {
            return Ok(DebugInfo::default());
        };
        let attributes = table.vector::<u8>(1)?.into_iter().zip(table.children(2, Ok)?);
        let location = |(kind, it)| if kind == FIRST { read(it) } else { Ok(Location::Unknown) };
        Ok(DebugInfo {
            locations: attributes.map(location).collect::<Result<_>>()?,
            subgraphs: table.children(0, |graph| graph.children(0, |op| op.vector(0)))?,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::new(&[]);
        let subgraphs = encoder.tables(&self.subgraphs, |encoder, operators| {
            let operators = encoder.tables(operators, |encoder, locations| {
                let locations = encoder.vector(locations);
                encoder.table(&[(0, locations)])
            });
            encoder.table(&[(0, operators)])
        });
        let kinds = encoder.vector(&vec![FIRST; self.locations.len()]);
        let locations = encoder.tables(&self.locations, write);
        let conversion = encoder.table(&[(0, subgraphs), (1, kinds), (2, locations)]);
        let fields = [(0, encoder.vector(&[FIRST])), (1, encoder.vector(&[conversion]))];
        let root = encoder.table(&fields);
        encoder.builder.finish(root, None);
        encoder.builder.finished_data().to_vec()
    }
}

fn read(union: Table) -> Result<Location> {
    let Some(it) = union.child(1)? else { return Ok(Location::Unknown) };
    Ok(match union.get(0)? {
        CALL_SITE => Location::CallSite { callee: it.get(0)?, caller: it.get(1)? },
        FILE => Location::File { file: it.string(0)?, line: it.get(1)?, column: it.get(2)? },
        FUSED => Location::Fused(it.vector(0)?),
        NAMED => Location::Named(it.string(0)?, it.get(1)?),
        _ => Location::Unknown,
    })
}

fn write(encoder: &mut Encoder, location: &Location) -> Offset {
    use Slot::Word;
    let (kind, fields) = match location {
        Location::Unknown => (UNKNOWN, vec![]),
        Location::File { file, line, column } => {
            (FILE, vec![encoder.string(file), Word(*line), Word(*column)])
        }
        Location::Named(name, child) => (NAMED, vec![encoder.string(name), Word(*child)]),
        Location::Fused(parts) => (FUSED, vec![encoder.vector(parts)]),
        Location::CallSite { callee, caller } => (CALL_SITE, vec![Word(*callee), Word(*caller)]),
    };
    let table = encoder.table(&(0..).zip(fields).collect::<Vec<_>>());
    encoder.table(&[(0, Slot::Byte(kind)), (1, Slot::Offset(table))])
}
