//! The passes that apply the rules, in rounds: lower what has a rule, spell out what is left, and
//! infer the sizes that this has brought to light.

use crate::open_sizes::is_open;
use crate::*;
use tfmill_ir::{Ir, Op, Result, Type, Value};
use tfmill_rewrite::{
    CANONICALIZE, Greedy, INLINE, Pass, Pipeline, Rewriter, Rule, options, rules,
};
use tfmill_tf_flow::control::{DROP_WHILE_SHAPE_INVARIANT, FUNCTIONAL_TO_REGIONS};
use tfmill_tf_passes::shape_inference::{SHAPE_INFERENCE, infer_shapes};
use tfmill_tf_passes::{decompose, einsum, lower_tf};

options! {
    pub struct ToStablehloOptions {
        /// Leave tf's calls as they are
        skip_partitioned_calls: bool = false,
        /// Leave the ops that quantize, dequantize or pretend to
        skip_quantization_ops: bool = false,
        /// Aim at TensorFlow's results on one device: leave open sizes, collectives and stateful random ops
        for_export: bool = false,
    }
}

pub static TO_STABLEHLO: Pass<ToStablehloOptions> =
    Pass::on_module("tf-stablehlo", "Lowers tf ops to StableHLO", |ir, module, run| {
        let ToStablehloOptions { skip_partitioned_calls, skip_quantization_ops, for_export } =
            run.options;
        let first = if for_export { SIZES_WAIT } else { &[] };
        let mut rules = [&[first, chlo::RULES, tidy::RULES], COUNTERPARTS, FORMULAS].concat();
        rules.extend((!skip_partitioned_calls).then_some(control::CALLS));
        rules.extend(if for_export { &[exact::CENTERING] } else { NOT_EXPORTED });
        let mut spellings = spellings();
        spellings.retain(|rule| !(skip_quantization_ops && is_of_quantization(rule)));
        let lowering = Lowering { rules, spellings, needs_sizes: for_export, for_export };
        lowering.run(ir, module, "stablehlo")?;
        let last = if for_export { exact::QUOTIENTS } else { &[] };
        Greedy::conversion(&[tidy::RULES, last]).run(ir, module)?;
        Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, module)
    });

options! {
    pub struct ToMhloOptions {
        /// Spell out broadcasting too
        legalize_chlo: bool = true,
        /// Also spell out the ops that MHLO has no counterpart of
        use_tf2xla_fallback: bool = true,
        /// The device that they are spelled out for: XLA_CPU_JIT, XLA_GPU_JIT and XLA_TPU_JIT get the same
        device_type: String = device::CPU.to_string(),
        /// Lower only ops whose sizes are known, and remark on those that are left
        prefer_tf2xla: bool = false,
    }
}

pub static TO_MHLO: Pass<ToMhloOptions> =
    Pass::on_module("xla-legalize-tf", "Lowers tf ops to MHLO", |ir, module, run| {
        let options = run.options.clone();
        let is_known = device::TYPES.contains(&options.device_type.as_str());
        if options.use_tf2xla_fallback && !is_known {
            let name = &options.device_type;
            run.report(ir.warning(module, format!("is not spelled out for the device '{name}'")));
        }
        let spells_out = options.use_tf2xla_fallback && is_known;
        let chlo = if options.legalize_chlo { &[chlo::RULES] } else { chlo::KEPT };
        let mut rules = [chlo, COUNTERPARTS, NOT_EXPORTED].concat();
        rules.extend([control::CALLS, bounds::RULES]);
        rules.extend(if spells_out { FORMULAS } else { &[] });
        let spellings = if spells_out { spellings() } else { Vec::new() };
        let needs_sizes = options.prefer_tf2xla;
        let lowering = Lowering { rules, spellings, needs_sizes, for_export: false };
        lowering.run(ir, module, "mhlo")?;
        for op in ir.descendants(module).into_iter().filter(|_| options.prefer_tf2xla) {
            why_left(ir, op).into_iter().for_each(|why| run.report(ir.remark(op, why)));
        }
        Ok(())
    });

pub static PIPELINE: Pass = Pass::pipeline(
    "tf-to-hlo-pipeline",
    "Inlines, infers shapes and folds, and then lowers tf ops to MHLO",
    |_| {
        Pipeline::of(&[&FUNCTIONAL_TO_REGIONS, &SHAPE_INFERENCE, &INLINE, &CANONICALIZE])
            .then(&[&DROP_WHILE_SHAPE_INVARIANT, &SHAPE_INFERENCE, &CANONICALIZE])
            .then(&[&collectives::COLLECTIVES, &TO_MHLO, &communication::COMMUNICATION])
            .then(&[&CANONICALIZE])
    },
);

static COUNTERPARTS: &[&[Rule]] = &[
    open_sizes::RULES,
    elementwise::RULES,
    activations::RULES,
    layout::RULES,
    slices::RULES,
    indexing::RULES,
    reductions::RULES,
    products::RULES,
    convolution::RULES,
    xla_products::RULES,
    pooling::RULES,
    normalization::RULES,
    host::RULES,
    xla::RULES,
];

/// The ops that take many of StableHLO's, and that `tf-decompose` has no rule for.
static FORMULAS: &[&[Rule]] = &[
    layout::MIRRORS,
    images::RULES,
    special::RULES,
    complex::RULES,
    factorizations::RULES,
    spectra::RULES,
    suppression::RULES,
    philox::RULES,
];

static NOT_EXPORTED: &[&[Rule]] =
    &[products::EINSUM, collectives::RULES, sharding::RULES, random::RULES];

const SIZES_WAIT: &[Rule] = rules![_ => wait_for_folding];

/// Only `tf` ops fold, so what may be arithmetic on sizes stays one while its operands are. This
/// changes nothing, and keeps the later rules from the op.
fn wait_for_folding(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ty = rw.result_type(op).filter(|_| is_left(rw, op))?;
    let is_pending = |&value: &Value| rw.defining_op(value).is_some_and(|it| is_left(rw, it));
    let may_be_sizes = [Type::I32, Type::I64].contains(&ty.element()) && ty.rank() <= Some(1);
    (may_be_sizes && rw.operands(op).iter().any(is_pending)).then_some(())
}

/// No op is spelled out in more steps. A round that brings sizes to light does not count.
const MOST_ROUNDS: usize = 8;

struct Lowering {
    rules: Vec<&'static [Rule]>,
    /// The rules that put `tf` ops in terms of other ones.
    spellings: Vec<Rule>,
    /// Ops wait until their sizes are known.
    needs_sizes: bool,
    /// Dead ops go, and sizes that a rule has found reach the function's results.
    for_export: bool,
}

impl Lowering {
    fn run(&self, ir: &mut Ir, module: Op, dialect: &str) -> Result {
        let driver = |rules| Greedy { erase_dead: self.for_export, ..Greedy::conversion(rules) };
        let is_legal: fn(&Ir, Op) -> bool = if self.needs_sizes { has_sizes } else { |_, _| true };
        let direct = Greedy { is_legal, ..driver(&self.rules) };
        let spellings = [&self.spellings[..]];
        let is_legal: fn(&Ir, Op) -> bool = match (self.for_export, self.needs_sizes) {
            // Sizes may yet follow from folding.
            (true, _) => |_, _| true,
            (false, true) => |ir, op| !ir.result_types(op).into_iter().any(is_open),
            (false, false) => has_rank,
        };
        let indirect = Greedy { fold: true, is_legal, ..driver(&spellings) };
        let (mut rounds, mut fewest_open) = (0, usize::MAX);
        while rounds < MOST_ROUNDS {
            direct.run(ir, module)?;
            let (ops, before) = (ir.descendants(module), ir.op_capacity());
            let open = ops.iter().filter(|&&op| export::has_open_size(ir, op)).count();
            rounds += usize::from(open >= fewest_open);
            fewest_open = fewest_open.min(open);
            let has_news = self.for_export && ops.iter().any(|&op| ir.is(op, "tensor.cast"));
            if ops.iter().any(|&op| is_left(ir, op)) {
                indirect.run(ir, module)?;
            }
            if ir.op_capacity() == before && !has_news {
                break;
            }
            infer_shapes(ir, module);
            Greedy { fold: true, ..driver(&[]) }.run(ir, module)?;
        }
        let with_regions = [&self.rules[..], &[control::REGIONS]].concat();
        Greedy { rules: &with_regions, ..direct }.run(ir, module)?;
        for op in ir.descendants(module) {
            tfmill_hlo::change_dialect(ir, op, dialect);
        }
        Ok(())
    }
}

/// The shared rules, but for those that would approximate an op that StableHLO has.
fn spellings() -> Vec<Rule> {
    let all = [lower_tf::RULES, &[einsum::RULES], decompose::RULES].concat();
    let is_needless = |rule: &Rule| rule.roots.iter().all(|root| elementwise::is_native(root));
    all.into_iter().flatten().filter(|rule| !is_needless(rule)).copied().collect()
}

fn is_of_quantization(rule: &Rule) -> bool {
    rule.roots.iter().any(|root| root.to_lowercase().contains("quant"))
}

fn is_left(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) == "tf" && !control::is_structure(ir, op)
}

/// A `tf` op has its own turn, and these two state sizes on purpose.
fn has_sizes(ir: &Ir, op: Op) -> bool {
    ir.dialect_name(op) == "tf"
        || matches!(ir.name(op), "tensor.cast" | "stablehlo.set_dimension_size")
        || ![ir.operand_types(op), ir.result_types(op)].concat().into_iter().any(is_open)
}

fn has_rank(ir: &Ir, op: Op) -> bool {
    ir.result_types(op).iter().all(|ty| !ty.is_tensor() || ty.rank().is_some())
}

fn why_left(ir: &Ir, op: Op) -> Option<String> {
    tfmill_ir::require!(is_left(ir, op));
    let types = ir.operand_types(op);
    let mut has_symbols = false;
    ir.attrs(op).iter().for_each(|(_, attr)| attr.for_each_symbol(&mut |_| has_symbols = true));
    if let Some(ty) = types.iter().find(|&&ty| export::foreign(ty).is_some()) {
        Some(format!("skipping legalization due to unsupported type '{ty}'"))
    } else if types.into_iter().any(is_open) {
        Some("lowering requires bounded tensor operands".into())
    } else {
        has_symbols.then(|| "ops with symbol references are not supported".into())
    }
}
