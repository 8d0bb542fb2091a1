//! From functions of `tf` ops to functions of runtime ops, whose chains order their effects.

mod control;
mod kernel;
mod ops;

use crate::effects::{CLOSE_ARRAY, Limited};
use crate::syntax::Kind::{Chain, Tensor};
use ops::Lowering;
use tfmill_ir::{Attrs, Builder, Ir, Op, OpState, Position, Result};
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
        /// Let one op compile and run each TPU program
        target_tpu as "target-tpurt": bool = false,
        /// No effect: a TPU program's metadata names its cores
        core_selector as "tpu-use-core-selector": bool = true,
        /// Let a loop run as many iterations at once as its parallel_iterations allow
        parallel_loops as "enable-while-parallel-iterations": bool = false,
        /// In the pipeline, simplify branches and fuse kernels
        optimizes as "enable-optimizer": bool = true,
        /// In the pipeline, spell out the ops on variables as reads and writes
        decomposes as "decompose-resource-ops": bool = false,
        /// In the pipeline, bring constants and variables into the functions that they are passed to
        sinks as "sink-in-invariant-ops": bool = false,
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

/// What the functions of a module share while they are lowered.
struct Context {
    /// The functions that a TensorFlow kernel runs, and that therefore stay as they are.
    library: Vec<Op>,
    gpu: Gpu,
    parallel_loops: bool,
    /// The functions that need no chain, unless a tensor array is closed, which no flow orders.
    only_arrays: Option<Limited>,
    /// The attributes of the op that creates each kernel, by key.
    kernels: Vec<Attrs>,
}

fn lower(ir: &mut Ir, module: Op, run: &mut Run<LowerOptions>) -> Result {
    let gpu = match (run.options.target_gpu, run.options.compile_and_execute) {
        (false, _) => Gpu::ByHandler,
        (true, false) => Gpu::WithTransfers,
        (true, true) => Gpu::InOneOp,
    };
    ir.set_attr(module, "tfrt.cost_threshold", run.options.cost_threshold);
    ir.set_attr(module, "tfrt.merge_inter_dependent_streams", run.options.merge_streams);

    if run.options.target_tpu {
        crate::programs::fuse_all(ir, module);
    }

    let (library, accesses) = (library(ir, module), ModuleAccesses::of(ir, module));
    // From here on, kernels know their functions only by name.
    for op in ir.descendants(module) {
        if ir.regions(op).is_empty() && native_call(ir, op, &library).is_none() {
            mentioned_functions(ir, op).into_iter().for_each(|it| ir.set_public(it, true));
        }
    }
    let mut functions = ir.functions(module);
    functions.retain(|function| !library.contains(function));
    functions.iter().try_for_each(|&function| check(ir, function))?;
    let orders: Vec<EffectOrder> =
        functions.iter().map(|&function| EffectOrder::of(ir, function, &accesses)).collect();
    let never_closes = ir.find_all(module, CLOSE_ARRAY).is_empty();
    let only_arrays = never_closes.then(|| Limited::to_tensor_arrays(ir, module));
    let parallel_loops = run.options.parallel_loops;
    let mut context = Context { library, gpu, parallel_loops, only_arrays, kernels: Vec::new() };
    for (&function, order) in functions.iter().zip(&orders) {
        let Some(old) = ir.body(function) else { continue };
        let types = [vec![Chain.ty()], vec![Tensor.ty(); ir.args(old).len()]].concat();
        let body = ir.new_block(&types);
        ir.insert_block(ir.regions(function)[0], 1, body);
        Lowering::new(ir, function, old, body, order, &mut context).run(ir)?;
    }
    // Calls are told from their callees' old signatures, so those change last.
    for function in functions {
        let given = (0..ir.signature(function).0.len()).map(|it| ir.arg_attrs(function, it));
        let names: Vec<Attrs> =
            given.map(|it| it.filtered(|name| name == "tf._user_specified_name")).collect();
        ir.body(function).into_iter().for_each(|old| ir.erase_block(old));
        ir.edit_attrs(function, |attrs| {
            *attrs = attrs.filtered(|name| !matches!(name, "arg_attrs" | "res_attrs"))
        });
        ir.sync_signature(function);
        (1..).zip(names).for_each(|(index, attrs)| ir.set_arg_attrs(function, index, attrs));
    }
    create_kernels(ir, module, context.kernels);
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

/// The functions that `op` runs, if the runtime can do that by itself.
fn native_call(ir: &Ir, op: Op, library: &[Op]) -> Option<Vec<Op>> {
    let functions = match ir.is(op, "tf.BatchFunction") {
        true => vec![ir.resolve(op, "f")?],
        false => CallSite::of(ir, op)?.functions,
    };
    functions.iter().all(|function| !library.contains(function)).then_some(functions)
}

/// Leaves out the functions that kernels find in the model's own library.
fn library(ir: &Ir, module: Op) -> Vec<Op> {
    let mut library = Vec::new();
    loop {
        let kernels = ir.descendants(module).into_iter().filter(|&op| ir.regions(op).is_empty());
        let kernels = kernels.filter(|&op| {
            ir.enclosing_function(op).is_some() && native_call(ir, op, &library).is_none()
        });
        let needed = |op| {
            let functions = mentioned_functions(ir, op).into_iter();
            functions.filter(move |&function| kernel::original_name(ir, op, function).is_none())
        };
        let roots: Vec<Op> = kernels.flat_map(needed).collect();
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
    ir.body(module).into_iter().for_each(|top| ir.place(init, Position::Start(top)));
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
