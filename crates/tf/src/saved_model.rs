//! The `tf_saved_model` dialect: what a module exports, and the state that it starts with.

mod verify;

use tfmill_ir::{Attr, Dialect, Ir, Op, Type, op};

/// On a module: the rules of this dialect apply to it.
pub const SEMANTICS: &str = "tf_saved_model.semantics";
/// On a module: some of the rules are suspended.
pub const UNDER_CONSTRUCTION: &str = "tf_saved_model.under_construction";
/// On a function or a global tensor: the names that users know it by.
pub const EXPORTED_NAMES: &str = "tf_saved_model.exported_names";
/// On an argument or a result: its place in the signature's structure.
pub const INDEX_PATH: &str = "tf_saved_model.index_path";
/// On an argument: the global tensor or the asset that it stands for.
pub const BOUND_INPUT: &str = "tf_saved_model.bound_input";
/// On an initializer: `restore_op` or `init_op`.
pub const INITIALIZER_TYPE: &str = "tf_saved_model.initializer_type";

pub static DIALECT: Dialect =
    Dialect { ops: &[OPS], verify_attrs: verify::attrs, ..Dialect::new("tf_saved_model") };

op! {
    OPS in DIALECT;

    /// A variable or a constant. Functions get its handle as a bound input.
    "tf_saved_model.global_tensor" GlobalTensor() -> () {
        sym_name: String,
        value: Option<Attr>,
        ty as "type": Type,
        is_mutable: Option<Attr>,
    }
    verify: verify::global_tensor;

    /// Names the functions that run once, in order, before any other.
    "tf_saved_model.session_initializer" SessionInitializer() -> () { initializers: Option<Vec<Attr>> }
    verify: verify::session_initializer;

    /// A file of the model. Functions get its path as a bound input.
    "tf_saved_model.asset" Asset() -> () { sym_name: String, filename: String }
    regions: 0;
}

pub fn has_semantics(ir: &Ir, module: Op) -> bool {
    ir.attrs(module).contains(SEMANTICS)
}

pub fn exported_names(ir: &Ir, op: Op) -> Vec<&str> {
    let names = ir.attrs(op).get(EXPORTED_NAMES).and_then(Attr::as_array);
    names.unwrap_or_default().iter().filter_map(Attr::as_str).collect()
}

pub fn is_exported(ir: &Ir, op: Op) -> bool {
    !exported_names(ir, op).is_empty()
}

/// The global tensor or the asset that an argument of `function` stands for.
pub fn bound_input(ir: &Ir, function: Op, index: usize) -> Option<Op> {
    ir.lookup(function, ir.arg_attrs(function, index).get(BOUND_INPUT)?.as_symbol()?)
}

pub fn session_initializer(ir: &Ir, module: Op) -> Option<Op> {
    ir.children(module).find(|&op| ir.is(op, "tf_saved_model.session_initializer"))
}

/// The functions that initialize a module, in the order in which they run.
pub fn initializers(ir: &Ir, module: Op) -> Vec<Op> {
    let listed =
        session_initializer(ir, module).and_then(|op| ir.attr(op, "initializers")?.as_array());
    listed
        .unwrap_or_default()
        .iter()
        .filter_map(|name| ir.lookup(module, name.as_symbol()?))
        .collect()
}
