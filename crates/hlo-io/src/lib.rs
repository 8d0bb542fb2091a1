//! Internal to tfmill: StableHLO's portable artifacts, which are MLIR bytecode in the versioned
//! VHLO dialect, and the passes that take them out of `tf.XlaCallModule` and put them back.

pub mod call_module;
pub mod dialect;
mod encoding;
mod exported;
mod read;
mod version;
pub mod vhlo;
mod write;

pub use exported::Exported;
pub use read::{Artifact, read};
pub use version::Version;
pub use write::write;

use tfmill_rewrite::AnyPass;

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] = &[
    &call_module::DESERIALIZE,
    &call_module::SERIALIZE,
    &call_module::TO_CALL,
    &dialect::TO_VHLO,
    &dialect::FROM_VHLO,
];
