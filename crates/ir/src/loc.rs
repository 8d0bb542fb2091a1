//! Where an op came from.

use crate::{Attr, Name};
use std::sync::Arc;

/// A source location. Tensor names and error messages are made from it.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Loc {
    #[default]
    Unknown,
    File {
        file: Name,
        line: u32,
        column: u32,
    },
    /// A name, such as a graph node's, and where that name was given.
    Named(Arc<(Box<str>, Loc)>),
    /// Several origins, with optional metadata.
    Fused(Arc<(Vec<Loc>, Option<Attr>)>),
    /// A callee's location, then its caller's.
    CallSite(Arc<(Loc, Loc)>),
}

impl Loc {
    pub fn named(name: impl Into<Box<str>>) -> Loc {
        Loc::Named(Arc::new((name.into(), Loc::Unknown)))
    }

    /// Joins locations, without repeats and unknown ones.
    pub fn fused(parts: impl IntoIterator<Item = Loc>) -> Loc {
        let mut flat: Vec<Loc> = Vec::new();
        for part in parts {
            let inner = match &part {
                Loc::Unknown => &[],
                Loc::Fused(fused) if fused.1.is_none() => fused.0.as_slice(),
                other => std::slice::from_ref(other),
            };
            for loc in inner {
                if !flat.contains(loc) {
                    flat.push(loc.clone());
                }
            }
        }
        if flat.len() > 1 {
            Loc::Fused(Arc::new((flat, None)))
        } else {
            flat.pop().unwrap_or_default()
        }
    }

    /// The first thing that `pick` finds here, looking at callees before their callers.
    fn find<'a, T>(&'a self, pick: &dyn Fn(&'a Loc) -> Option<T>) -> Option<T> {
        pick(self).or_else(|| match self {
            Loc::Unknown | Loc::File { .. } => None,
            Loc::Named(named) => named.1.find(pick),
            Loc::Fused(fused) => fused.0.iter().find_map(|part| part.find(pick)),
            Loc::CallSite(call) => call.0.find(pick).or_else(|| call.1.find(pick)),
        })
    }

    /// The file, line and column.
    pub fn position(&self) -> Option<(Name, u32, u32)> {
        self.find(&|loc| match loc {
            Loc::File { file, line, column } => Some((*file, *line, *column)),
            _ => None,
        })
    }

    /// The name of the graph node, without the `@function` that importers append to it.
    pub fn node_name(&self) -> Option<&str> {
        self.find(&|loc| match loc {
            // A name such as `Conv2D:` only records the op's type.
            Loc::Named(named) if !named.0.ends_with(':') => named.0.split('@').next(),
            _ => None,
        })
    }
}
