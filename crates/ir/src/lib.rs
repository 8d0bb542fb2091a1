//! The MLIR-compatible intermediate representation. Internal to tfmill: no stable API.
