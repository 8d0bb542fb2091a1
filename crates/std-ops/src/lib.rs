//! MLIR's standard dialects, as far as TensorFlow uses them. Internal to tfmill: no stable API.

pub mod arith;
pub mod cf;
pub mod func;
pub mod ml_program;
pub mod quant;
pub mod scf;
pub mod syntax;
pub mod tensor;

use tfmill_ir::Dialect;

/// Its types belong to the IR itself.
pub static QUANT: Dialect = Dialect::new("quant");
