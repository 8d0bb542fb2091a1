//! Making a function's variables its arguments and results.

use super::forward::{Timeline, is_plain_access};
use super::lift::Lifter;
use crate::analysis::variable_name;
use crate::calls::mentioned_functions;
use crate::specialize::only_block;
use crate::support::{resources, substitute};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Attrs, Block, Ir, Op, Result, Traits, Value};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::saved_model::{UNDER_CONSTRUCTION, has_semantics};

pub static PROMOTE_VAR_HANDLES_TO_ARGS: Pass = Pass::on_functions(
    "tf-promote-var-handles-to-args",
    "Replaces the VarHandleOps of each function by arguments",
    |ir, function, _| {
        let body = body_of(ir, function)?;
        promote_handles(ir, function, body);
        Ok(())
    },
);

options! {
    pub struct PromoteResourcesToArgsOptions {
        /// The functions to change, between commas
        functions: Vec<String> = vec!["main".into()],
    }
}

pub static PROMOTE_RESOURCES_TO_ARGS: Pass<PromoteResourcesToArgsOptions> = Pass::on_module(
    "tf-promote-resources-to-args",
    "Makes functions take the values of the variables they read, and give those they assign",
    |ir, module, run| {
        for name in &run.options.functions {
            let function = ir.lookup(module, name).filter(|&op| ir.has(op, Traits::FUNCTION));
            function
                .into_iter()
                .try_for_each(|function| promote_resources(ir, module, function))?;
        }
        Ok(())
    },
);

const NAME: &str = "tf.resource_name";

fn body_of(ir: &Ir, function: Op) -> Result<Block> {
    let module = ir.symbol_table(function);
    let is_finished = has_semantics(ir, module) && !ir.flag(module, UNDER_CONSTRUCTION);
    let is_fixed = || is_finished || mentioned_functions(ir, module).contains(&function);
    if !promotable(ir, function).is_empty() && is_fixed() {
        return Err(
            ir.error(function, "cannot gain arguments: it is called, or part of a SavedModel")
        );
    }
    only_block(ir, function)
        .ok_or_else(|| ir.error(function, "needs one block that ends in a return"))
}

/// A variable that is known not to be initialized has no value to pass.
fn promotable(ir: &Ir, function: Op) -> Vec<Op> {
    let is_blank = |op| ir.attr(op, "_is_initialized") == Some(&Attr::Bool(false));
    ir.children(function).filter(|&op| ir.is(op, "tf.VarHandleOp") && !is_blank(op)).collect()
}

fn promote_handles(ir: &mut Ir, function: Op, body: Block) {
    let mut args: FxHashMap<_, Value> = FxHashMap::default();
    for op in promotable(ir, function) {
        let Some(handle) = ir.result(op) else { continue };
        let arg = *args.entry(variable_name(ir, op).ok_or(op)).or_insert_with(|| {
            let arg = ir.add_arg(body, ir.ty(handle));
            let name = ir.attr(op, "shared_name").cloned();
            ir.set_arg_attrs(
                function,
                ir.position(arg),
                name.into_iter().map(|name| (NAME, name)).collect(),
            );
            arg
        });
        substitute(ir, handle, arg, "tf.Cast");
        ir.erase(op);
    }
    ir.sync_signature(function);
}

fn promote_resources(ir: &mut Ir, module: Op, function: Op) -> Result {
    let body = body_of(ir, function)?;
    Lifter::new(ir, module).block(ir, body)?;
    let opened = promotable(ir, function).into_iter().filter_map(|op| ir.result(op));
    for handle in resources(ir, ir.args(body)).into_iter().chain(opened) {
        let owner = ir.defining_op(handle).unwrap_or(function);
        let is_plain = |user| is_plain_access(ir, user, handle) && ir.block(user) == Some(body);
        if let Some(user) = ir.users(handle).find(|&user| !is_plain(user)) {
            return Err(ir.error(
                owner,
                format!("has a variable that '{}' needs the handle of", ir.name(user)),
            ));
        }
        if ir.ty(handle).params().len() != 1 {
            return Err(ir.error(owner, "has a handle that does not say what its variable holds"));
        }
    }

    let given = ir.args(body).len();
    promote_handles(ir, function, body);
    let mut keep = vec![true; ir.args(body).len()];
    for arg in resources(ir, ir.args(body)) {
        let (index, timeline) = (ir.position(arg), Timeline::of(ir, arg, body));
        keep[index] = index < given || timeline.reads_initial(ir);
        let is_written = timeline.writes(ir);
        ir.set_type(arg, ir.ty(arg).params()[0]);
        let last = timeline.forward(ir, Some(arg)).filter(|_| is_written);
        let Some((last, exit)) = last.zip(ir.last(body)) else { continue };
        let (output, attrs): (usize, Attrs) =
            (ir.operands(exit).len(), ir.arg_attrs(function, index).clone());
        ir.add_operand(exit, last);
        match keep[index] {
            true => ir.set_arg_attrs(function, index, attrs.with("tf.aliasing_output", output)),
            false => ir.set_result_attrs(function, output, attrs),
        }
    }
    ir.retain_function_args(function, |index| keep[index]);
    Ok(())
}
