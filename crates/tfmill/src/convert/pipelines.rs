//! The passes between reading and writing.

use super::{ConvertOptions, Format};
use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pipeline};

pub(super) fn for_options(options: &ConvertOptions) -> Pipeline {
    match options.format {
        Format::Mlir => Pipeline::default(),
        Format::Tflite => freeze().followed_by(simplify()),
    }
}

/// From the imported graph to functions of plain `tf` ops, with constants for variables.
fn freeze() -> Pipeline {
    Pipeline::of(&[&INLINE])
}

fn simplify() -> Pipeline {
    Pipeline::of(&[&CANONICALIZE, &CSE])
}
