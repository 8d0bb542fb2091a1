//! Internal to tfmill: between the `tfl` dialect and `.tflite` files.
//!
//! Neither direction knows the builtin operators one by one: both follow each op's
//! [`tfmill_tfl::Spec`], or for StableHLO's operators a line of `data/stablehlo.txt`. Only
//! control flow, which a file holds as subgraphs, is spelled out.

mod control_edges;
mod data;
mod export;
pub mod flex;
mod import;
mod locations;
mod options;
mod stablehlo;
mod tensor_type;

pub use export::{ExportOptions, export, export_with};
pub use import::{ImportOptions, import};
pub use stablehlo::lacks_kernel;
pub use tfmill_tflite_files::{Layout, Model, Placement, is_tflite};

/// The metadata entry that names the oldest runtime which has every operator of the file.
const MIN_RUNTIME_VERSION: &str = "min_runtime_version";
/// The builtin codes of the operators that are treated apart.
mod code {
    pub const RESHAPE: i32 = 22;
    pub const CUSTOM: i32 = 32;
    pub const IF: i32 = 118;
    pub const WHILE: i32 = 119;
    pub const CALL_ONCE: i32 = 129;
}
