//! The ops that every module has.

use crate::{Dialect, Ir, Op, OpDef, Result, Traits, Value, ensure, intern, op};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

pub static DIALECT: Dialect = Dialect { ops: &[OPS], ..Dialect::new("builtin") };

op! {
    OPS in DIALECT;

    "builtin.module" Module() -> () { sym_name: Option<String>, sym_visibility: Option<String> }
    regions: 1,
    traits: Traits::ISOLATED.and(Traits::SYMBOL_TABLE).and(Traits::NO_TERMINATOR)
        .and(Traits::GRAPH_REGIONS),
    verify: verify_module;

    /// Bridges types while a conversion is half done.
    "builtin.unrealized_conversion_cast" ConversionCast(inputs: Vec<Value>) -> (outputs: Vec<Value>) {}
    traits: Traits::PURE;
}

fn verify_module(ir: &Ir, module: Op) -> Result {
    let blocks = ir.blocks(ir.regions(module)[0]);
    ensure!(
        matches!(blocks, [body] if ir.args(*body).is_empty()),
        "needs one block without arguments"
    );
    for (name, _) in ir.attrs(module).iter() {
        let allowed = name.contains('.') || ir.def(module).is_inherent(name);
        ensure!(allowed, "takes only attributes with a dialect prefix, not '{name}'");
    }
    Ok(())
}

/// The definition of an op that no dialect knows.
pub(crate) fn unknown_op(name: &str) -> &'static OpDef {
    static NO_DIALECT: Dialect = Dialect::new("");
    static DEFS: LazyLock<Mutex<FxHashMap<&str, &OpDef>>> = LazyLock::new(Mutex::default);
    let name = intern(name);
    let traits = Traits::UNKNOWN.and(Traits::NO_TERMINATOR).and(Traits::GRAPH_REGIONS);
    let mut defs = DEFS.lock().unwrap_or_else(PoisonError::into_inner);
    defs.entry(name)
        .or_insert_with(|| Box::leak(OpDef::new(name, &NO_DIALECT).traits(traits).into()))
}
