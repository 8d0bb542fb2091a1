//! MLIR's textual syntax. Internal to tfmill: no stable API.
//!
//! Any op reads and prints in the generic form. An op gets a syntax of its own, or names for its
//! results, by listing a [`Syntax`] or [`ResultNames`] among its interfaces.

mod builtin;
mod parser;
mod printer;

pub use parser::{Argument, ParseOptions, Parser, ValueRef, parse, parse_attr, parse_type};
pub use printer::{PrintOptions, Printer, print, stream};

use tfmill_ir::{Ir, Op, OpState, Result};

/// What follows an op's name in its custom form.
pub struct Syntax {
    pub parse: fn(&mut Parser, &mut OpState) -> Result,
    /// Returning `None` takes back what was printed, and the op gets the generic form.
    pub print: fn(&mut Printer, Op) -> Option<()>,
}

/// Gives the result at an index a name, and so starts a group such as `%outputs:2`.
/// Without it, ops that declare several results use the declared names.
pub struct ResultNames(pub fn(&Ir, Op, usize) -> Option<String>);

/// Holds the `<{}>` attributes of an op that no dialect defines, so that they print as they came.
const UNKNOWN_PROPERTIES: &str = "<properties>";
