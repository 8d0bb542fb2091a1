//! The locations of ops, and the debug information that a file keeps them in.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Loc, Result, intern};
use tfmill_tflite_files::debug::{DebugInfo, Location, METADATA_NAME};
use tfmill_tflite_files::{Model, Operator, Subgraph};

/// Marks a location that the importer made of a tensor's name and of what the file has on it.
const IMPORTED: &str = "tflite.importer_wrapper";
/// Locations may share their parts. One that unfolds to more than this many is dropped.
const MAX_PARTS: usize = 256;

/// The debug information of a file that is being read.
#[derive(Default)]
pub struct Origins {
    locations: Vec<Loc>,
    subgraphs: Vec<Vec<Vec<u32>>>,
}

impl Origins {
    pub fn of(model: &Model) -> Result<Origins> {
        let Some((_, bytes)) = model.metadata.iter().find(|(name, _)| name == METADATA_NAME) else {
            return Ok(Origins::default());
        };
        let DebugInfo { locations, subgraphs } =
            DebugInfo::read(bytes.clone()).map_err(|_| "the debug metadata is damaged")?;
        let mut read: Vec<(Loc, usize)> = Vec::new();
        for location in locations {
            let mut size = 1usize;
            let mut part = |index: u32| {
                let (loc, parts) = read.get(index as usize).cloned().unwrap_or_default();
                size = size.saturating_add(parts);
                loc
            };
            let loc = match location {
                Location::Unknown => Loc::Unknown,
                Location::File { file, line, column } => {
                    Loc::File { file: intern(&file), line, column }
                }
                Location::Named(name, child) => Loc::Named((name.into(), part(child)).into()),
                Location::Fused(parts) => fused(parts.into_iter().map(part).collect(), ""),
                Location::CallSite { callee, caller } => {
                    Loc::CallSite((part(callee), part(caller)).into())
                }
            };
            read.push(if size <= MAX_PARTS { (loc, size) } else { (Loc::Unknown, 1) });
        }
        Ok(Origins { locations: read.into_iter().map(|it| it.0).collect(), subgraphs })
    }

    /// The location of the operator whose first output is called `name`.
    pub fn of_operator(&self, graph: &Subgraph, operator: &Operator, name: &str) -> Loc {
        let origin = || {
            let operators = self.subgraphs.get(graph.debug_index? as usize)?;
            self.locations.get(*operators.get(operator.debug_index? as usize)?.first()? as usize)
        };
        match origin() {
            Some(origin) => fused(vec![Loc::Named((name.into(), origin.clone()).into())], IMPORTED),
            None => Loc::named(name),
        }
    }
}

fn fused(parts: Vec<Loc>, note: &str) -> Loc {
    Loc::Fused((parts, Some(note.into())).into())
}

/// The debug information of a file that is being written.
#[derive(Default)]
pub struct Recorder {
    info: DebugInfo,
    indices: FxHashMap<Location, u32>,
}

impl Recorder {
    /// `locations` has one for each operator.
    pub fn subgraph(&mut self, graph: &mut Subgraph, locations: &[&Loc]) {
        graph.debug_index = Some(self.info.subgraphs.len() as u32);
        (0..).zip(&mut graph.operators).for_each(|(index, it)| it.debug_index = Some(index));
        let operators = locations.iter().map(|loc| vec![self.number(origin(loc))]).collect();
        self.info.subgraphs.push(operators);
    }

    pub fn metadata(&self) -> (String, tfmill_ir::Bytes) {
        (METADATA_NAME.into(), self.info.encode().into())
    }

    fn number(&mut self, loc: &Loc) -> u32 {
        let location = match loc {
            Loc::Unknown => Location::Unknown,
            &Loc::File { file, line, column } => Location::File { file: file.into(), line, column },
            Loc::Named(named) => Location::Named(named.0.to_string(), self.number(&named.1)),
            Loc::Fused(fused) => {
                Location::Fused(fused.0.iter().map(|it| self.number(it)).collect())
            }
            Loc::CallSite(call) => {
                Location::CallSite { callee: self.number(&call.0), caller: self.number(&call.1) }
            }
        };
        *self.indices.entry(location).or_insert_with_key(|location| {
            self.info.locations.push(location.clone());
            self.info.locations.len() as u32 - 1
        })
    }
}

/// Without what an import has added, so that round trips do not nest it.
fn origin(loc: &Loc) -> &Loc {
    match loc {
        Loc::Fused(fused)
            if fused.1.as_ref().and_then(Attr::as_str) == Some(IMPORTED)
                && let [Loc::Named(named)] = &fused.0[..] =>
        {
            &named.1
        }
        _ => loc,
    }
}
