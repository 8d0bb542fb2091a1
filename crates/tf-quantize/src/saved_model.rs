//! The way from a quantized module back to a SavedModel: one graph that has every signature, with
//! its large constants in a checkpoint.

mod checkpoint;
mod main_function;
mod merge;
mod shape_constants;
mod tables;
mod unfreeze;

use tfmill_ir::{Attrs, Ir, Op, Type, Value};
use tfmill_rewrite::AnyPass;
use tfmill_tf::saved_model::{INDEX_PATH, INITIALIZER_TYPE, initializers};

pub static PASSES: &[&dyn AnyPass] = &[
    &checkpoint::INSERT_RESTORE,
    &checkpoint::INSERT_SAVE,
    &checkpoint::REMOVE_CONSTANT_INITS,
    &main_function::INSERT_MAIN,
    &main_function::MARK_NOINLINE,
    &merge::MERGE_INITIALIZERS,
    &merge::MERGE_RESOURCES,
    &merge::MERGE_SAVE,
    &shape_constants::DUPLICATE_SHAPE_CONSTANTS,
    &tables::LIFT_TABLES,
    &unfreeze::UNFREEZE,
];

const ENTRY: &str = "tf.entry_function";
const RESTORE: &str = "restore_op";
const SAVE_FUNCTION: &str = "tf_quant__save";
/// The name of the input that tells where the checkpoint is.
const FILE_PREFIX: &str = "__tf_file_prefix";

/// The initializer that gives variables their values.
fn restorer(ir: &Ir, module: Op) -> Option<Op> {
    initializers(ir, module)
        .into_iter()
        .find(|&it| ir.str_attr(it, INITIALIZER_TYPE) == Some(RESTORE))
}

fn index_path(name: &str) -> Attrs {
    Attrs::new().with(INDEX_PATH, vec![name])
}

fn add_argument(ir: &mut Ir, function: Op, ty: Type, attrs: Attrs) -> Option<Value> {
    let argument = ir.add_arg(ir.body(function)?, ty);
    ir.sync_signature(function);
    ir.set_arg_attrs(function, ir.position(argument), attrs);
    Some(argument)
}

fn file_prefix(ir: &Ir, function: Op) -> Option<Value> {
    let is_prefix = |&&arg: &&Value| {
        ir.arg_attrs(function, ir.position(arg)).get(INDEX_PATH)
            == index_path(FILE_PREFIX).get(INDEX_PATH)
    };
    ir.function_args(function).iter().find(is_prefix).copied()
}

fn add_file_prefix(ir: &mut Ir, function: Op) -> Option<Value> {
    add_argument(ir, function, Type::tensor(&[], Type::string()), index_path(FILE_PREFIX))
}

/// The tensors that a function's `inputs` or `outputs` are in its graph.
fn tensor_names(ir: &Ir, function: Op, side: &str) -> Vec<String> {
    let names = ir.attr(function, ENTRY).and_then(|it| it.as_dict()?.get(side)?.as_str());
    names.unwrap_or_default().split_terminator(',').map(|name| name.trim().into()).collect()
}

/// Does nothing to a function that does not name its inputs.
fn add_input_name(ir: &mut Ir, function: Op, name: String) -> Option<()> {
    let entry: Attrs = ir.get(function, ENTRY)?;
    let names = [tensor_names(ir, function, "inputs"), vec![name]].concat();
    ir.set_attr(function, ENTRY, entry.with("inputs", names.join(",")));
    Some(())
}

/// Only a SavedModel's functions can be exported.
fn require_saved_model(ir: &Ir, module: Op) -> tfmill_ir::Result {
    match tfmill_tf::saved_model::has_semantics(ir, module) {
        true => Ok(()),
        false => Err(ir.error(module, "is no SavedModel: it lacks 'tf_saved_model.semantics'")),
    }
}
