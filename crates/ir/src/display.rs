//! Types, attributes and locations in MLIR's syntax.

mod attrs;
mod float;
mod types;

pub use attrs::{Bare, Quoted};
pub use float::Float;

use crate::{Attr, Attrs, Loc, Type};
use std::fmt::{Debug, Display, Formatter, Result};

/// Items with commas between them.
pub struct List<'a, T>(pub &'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        separated(f, self.0, |f, item| item.fmt(f))
    }
}

fn separated<T>(
    f: &mut Formatter,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Formatter, T) -> Result,
) -> Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write(f, item)
    })
}

/// Without the `loc(...)` around it.
impl Display for Loc {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Loc::Unknown => f.write_str("unknown"),
            Loc::File { file, line, column } => {
                write!(f, "{}:{line}:{column}", Quoted(file.as_bytes()))
            }
            Loc::Named(named) if named.1 == Loc::Unknown => {
                write!(f, "{}", Quoted(named.0.as_bytes()))
            }
            Loc::Named(named) => write!(f, "{}({})", Quoted(named.0.as_bytes()), named.1),
            Loc::Fused(fused) => match &fused.1 {
                Some(metadata) => write!(f, "fused<{metadata}>[{}]", List(&fused.0)),
                None => write!(f, "fused[{}]", List(&fused.0)),
            },
            Loc::CallSite(call) => write!(f, "callsite({} at {})", call.0, call.1),
        }
    }
}

macro_rules! debug_as_display {
    ($($ty:ty),*) => {$(
        impl Debug for $ty {
            fn fmt(&self, f: &mut Formatter) -> Result {
                Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(Type, Attr, Attrs, Loc);
