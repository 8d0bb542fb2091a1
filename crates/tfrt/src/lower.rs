//! From functions of `tf` ops to functions of runtime ops, whose chains order their effects.

mod kernel;
mod ops;

use crate::syntax::Kind::{Chain, Tensor};
use ops::Lowering;
use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Result};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf::data_type::is_ref;
use tfmill_tf_flow::analysis::{EffectOrder, ModuleAccesses};
use tfmill_tf_flow::calls::{CallSite, mentioned_functions};

options! {
    pub(crate) struct LowerOptions {
        /// The least cost of a run of ops that gets a thread
        cost_threshold as "tfrt-cost-threshold": i64 = 1,
        /// Let runs of ops that depend on each other share a thread
        merge_streams as "tfrt-merge-inter-dependent-streams": bool = false,
        /// Copy the values of a tf.XlaLaunch to its GPU and back
        target_gpu: bool = false,
        /// With target-gpu, let one op copy, compile and run
        compile_and_execute as "use-gpu-compile-and-execute-op": bool = false,
    }
}

pub(crate) static TF_TO_TFRT: Pass<LowerOptions> =
    Pass::on_module("tf-to-tfrt", "Lowers tf ops to the TFRT runtime's", lower);

/// How a `tf.XlaLaunch` gets to its GPU.
#[derive(Clone, Copy, PartialEq)]
enum Gpu {
    ByHandler,
    WithTransfers,
    InOneOp,
}

fn lower(ir: &mut Ir, module: Op, run: &mut Run<LowerOptions>) -> Result {
    let gpu = match (run.options.target_gpu, run.options.compile_and_execute) {
        (false, _) => Gpu::ByHandler,
        (true, false) => Gpu::WithTransfers,
        (true, true) => Gpu::InOneOp,
    };
    ir.set_attr(module, "tfrt.cost_threshold", run.options.cost_threshold);
    ir.set_attr(module, "tfrt.merge_inter_dependent_streams", run.options.merge_streams);

    let (library, accesses) = (library(ir, module), ModuleAccesses::of(ir, module));
    let mut functions = ir.functions(module);
    functions.retain(|function| !library.contains(function));
    functions.iter().try_for_each(|&function| check(ir, function))?;
    let orders: Vec<EffectOrder> =
        functions.iter().map(|&function| EffectOrder::of(ir, function, &accesses)).collect();
    let mut kernels = Vec::new();
    for (&function, order) in functions.iter().zip(&orders) {
        let Some(old) = ir.body(function) else { continue };
        let types = [vec![Chain.ty()], vec![Tensor.ty(); ir.args(old).len()]].concat();
        let body = ir.new_block(&types);
        ir.insert_block(ir.regions(function)[0], 1, body);
        Lowering::new(ir, old, body, order, &library, gpu, &mut kernels).run(ir)?;
    }
    // Calls are told from their callees' old signatures, so those change last.
    for function in functions {
        ir.body(function).into_iter().for_each(|old| ir.erase_block(old));
        ir.edit_attrs(function, |attrs| {
            *attrs = attrs.filtered(|name| !matches!(name, "arg_attrs" | "res_attrs"))
        });
        ir.sync_signature(function);
    }
    create_kernels(ir, module, kernels);
    Ok(())
}

fn check(ir: &Ir, function: Op) -> Result {
    let (inputs, outputs) = ir.signature(function);
    if inputs.iter().chain(outputs).any(|&ty| !ty.is_tensor() || is_ref(ty)) {
        return Err(ir.error(function, "must take and give tensors, and no references"));
    }
    if ir.regions(function).iter().any(|&region| ir.blocks(region).len() != 1) {
        return Err(ir.error(function, "needs a body of one block"));
    }
    Ok(())
}

/// The call or branch that `op` is, if the runtime can do it by itself.
fn native_call(ir: &Ir, op: Op, library: &[Op]) -> Option<CallSite> {
    let is_native = ir.is(op, "tf.If") || ir.callee(op).is_some();
    CallSite::of(ir, op).filter(|site| {
        is_native && site.functions.iter().all(|function| !library.contains(function))
    })
}

/// The functions that a TensorFlow kernel runs, and that therefore stay as they are.
fn library(ir: &Ir, module: Op) -> Vec<Op> {
    let mut library = Vec::new();
    loop {
        let kernels = ir.descendants(module).into_iter().filter(|&op| ir.regions(op).is_empty());
        let kernels = kernels.filter(|&op| {
            ir.enclosing_function(op).is_some() && native_call(ir, op, &library).is_none()
        });
        let roots: Vec<Op> = kernels.flat_map(|op| mentioned_functions(ir, op)).collect();
        let reached = ir.reachable_symbols(&roots);
        if reached.len() == library.len() {
            return library;
        }
        library = reached;
    }
}

/// Adds the function that makes all the kernels when the model is loaded.
fn create_kernels(ir: &mut Ir, module: Op, kernels: Vec<Attrs>) {
    let init = ir.new_function(
        "_tfrt_fallback_init",
        &[Chain.ty()],
        &[Chain.ty()],
        ir.loc(module).clone(),
    );
    ir.set_public(init, true);
    ir.add_symbol(module, init);
    let Some(body) = ir.body(init) else { return };
    let mut chain = ir.args(body)[0];
    let b = &mut Builder::at_end(ir, body);
    for attrs in kernels {
        chain = b.emit_as(
            Chain.ty(),
            OpState::of("tfrt_fallback_async.createop", &[chain]).attrs(attrs),
        );
    }
    b.build(OpState::of("tfrt.return", &[chain]));
}
