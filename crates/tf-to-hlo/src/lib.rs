//! Internal to tfmill: lowers `tf` ops to `stablehlo`, or to `mhlo`.
//!
//! The ops with a close counterpart have a rule here. All others are first spelled out in those by
//! the rules that the `.tflite` converter uses too.

mod chlo;
mod control;
mod convolution;
mod device;
mod elementwise;
mod export;
mod host;
mod images;
mod indexing;
mod layout;
mod normalization;
mod pooling;
mod products;
mod reductions;
mod slices;
mod xla_products;

pub use export::{CHECK_EXPORT, make_main};

use tfmill_ir::{Ir, Op, Result};
use tfmill_rewrite::{AnyPass, Greedy, Pass, Rule, erase_dead_ops, options};
use tfmill_tf_passes::shape_inference::infer_shapes;
use tfmill_tf_passes::{decompose, einsum, lower_tf};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] =
    &[&TO_STABLEHLO, &TO_MHLO, &CHECK_EXPORT, &export::VERIFY_LEGALIZATION, &device::TRANSFORMS];

options! {
    pub struct ToStablehloOptions {
        /// Leave tf's calls as they are
        skip_partitioned_calls: bool = false,
    }
}

pub static TO_STABLEHLO: Pass<ToStablehloOptions> =
    Pass::on_module("tf-stablehlo", "Lowers tf ops to StableHLO", |ir, module, run| {
        let calls = !run.options.skip_partitioned_calls;
        legalize(ir, module, Target { dialect: "stablehlo", lower_chlo: true, calls })?;
        Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, module)
    });

options! {
    struct ToMhloOptions {
        /// Spell out broadcasting too
        legalize_chlo: bool = true,
    }
}

static TO_MHLO: Pass<ToMhloOptions> =
    Pass::on_module("xla-legalize-tf", "Lowers tf ops to MHLO", |ir, module, run| {
        let lower_chlo = run.options.legalize_chlo;
        legalize(ir, module, Target { dialect: "mhlo", lower_chlo, calls: true })
    });

#[derive(Clone, Copy)]
struct Target {
    dialect: &'static str,
    lower_chlo: bool,
    calls: bool,
}

static DIRECT: &[&[Rule]] = &[
    elementwise::RULES,
    layout::RULES,
    slices::RULES,
    indexing::RULES,
    reductions::RULES,
    products::RULES,
    convolution::RULES,
    xla_products::RULES,
    pooling::RULES,
    normalization::RULES,
    images::RULES,
    host::RULES,
];

/// No op is spelled out in more steps.
const MOST_ROUNDS: usize = 6;

fn legalize(ir: &mut Ir, module: Op, target: Target) -> Result {
    let calls = if target.calls { control::CALLS } else { &[] };
    let chlo = if target.lower_chlo { chlo::RULES } else { chlo::FUNCTIONS };
    let direct = [DIRECT, &[calls, chlo]].concat();
    let indirect = [lower_tf::RULES, &[einsum::RULES], decompose::RULES].concat();
    for _ in 0..MOST_ROUNDS {
        Greedy::conversion(&direct).run(ir, module)?;
        let is_left = |&op: &Op| ir.dialect_name(op) == "tf" && !control::is_structure(ir, op);
        if !ir.descendants(module).iter().any(is_left) {
            break;
        }
        let before = ir.op_capacity();
        Greedy { fold: true, ..Greedy::conversion(&indirect) }.run(ir, module)?;
        if ir.op_capacity() == before {
            break;
        }
        infer_shapes(ir, module);
        Greedy { fold: true, ..Greedy::conversion(&[]) }.run(ir, module)?;
    }
    Greedy::conversion(&[&direct[..], &[control::REGIONS]].concat()).run(ir, module)?;
    erase_dead_ops(ir, module);
    for op in ir.descendants(module) {
        tfmill_hlo::change_dialect(ir, op, target.dialect);
    }
    Ok(())
}
