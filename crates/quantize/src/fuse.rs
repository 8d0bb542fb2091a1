//! `tfl-quantize`: fuses ops with the round trips around them, so that they run on integers.

mod twins;

use crate::constants::FOLD_QUANTIZE;
use crate::keep_float::is_kept;
use crate::roles::{Role, real_operands, real_results, role};
use crate::round_trip::{VOLATILE, quantized_constant, source, target_type};
use crate::tidy::RESCALE_DIRECTLY;
use crate::weights::{custom_setting, tables, weighted};
use tfmill_ir::{Attrs, Builder, Ir, Mapping, Op, Result, Tensor, Type, Value, View, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, choices, options, rules};
use tfmill_tfl::{
    self as tfl, Dequantize, Quantize, check_integer_limits, check_runtime, is_per_axis,
};
use twins::Twins;

/// Where the round trips of a function come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Calibration,
    /// The model says all that is to be rounded, also which inputs a kernel may round as it runs.
    Strict,
}

choices!(Origin { "None" => Calibration, "Strict" => Strict });

options! {
    pub struct QuantizeOptions {
        /// Fuse weights alone, too
        enable_dynamic_range_quantization: bool = false,
        /// Dequantize weights beforehand
        enable_weight_only_quantization: bool = false,
        /// The same for custom ops: NAME=false
        enable_custom_op_weight_only: Vec<String> = Vec::new(),
        /// The kinds of op to leave alone
        ops_blocklist: Vec<String> = Vec::new(),
        /// The names of nodes to leave alone
        locs_blocklist: Vec<String> = Vec::new(),
        /// Keep each float op too, and compare the two as they run
        numeric_verify: bool = false,
        /// Feed the float ops from each other, to compare with the whole model in float
        whole_model_verify: bool = false,
        /// Make those comparisons fail on a large error
        log_if_failed: bool = false,
        /// Leave alone what breaks an integer kernel's limit
        within_limits: bool = false,
        /// Strict: every round trip stays, and quant.fake_quant without a scale asks for a hybrid kernel
        qdq_conversion_mode: Origin = Origin::Calibration,
        /// No effect: there is one way to round
        legacy_quantize: bool = false,
    }
}

pub static QUANTIZE: Pass<QuantizeOptions> = Pass::on_functions(
    "tfl-quantize",
    "Makes ops take and give the quantized values around them, where a kernel can",
    quantize,
);

/// Whether a kernel runs an op.
type Check = fn(&Ir, Op) -> Result;

fn check_all(ir: &Ir, op: Op) -> Result {
    check_runtime(ir, op).and_then(|()| check_integer_limits(ir, op))
}

static CLEAN_UP: &[Rule] = rules![Dequantize => restore_constant, Quantize => cancel];

fn quantize(ir: &mut Ir, function: Op, run: &mut Run<QuantizeOptions>) -> Result {
    let options = &run.options;
    let weights_too = options.enable_dynamic_range_quantization;
    let weights_only = options.enable_weight_only_quantization;
    let is_strict = options.qdq_conversion_mode == Origin::Strict;
    let mut twins = Twins::new(options.whole_model_verify, options.log_if_failed);
    let check: Check = if options.within_limits { check_all } else { check_runtime };
    let (kinds, nodes) = (&options.ops_blocklist, &options.locs_blocklist);
    for op in ir.descendants(function) {
        let is_blocked = kinds.iter().any(|it| it == ir.name(op))
            || ir.loc(op).node_name().is_some_and(|name| nodes.iter().any(|it| it == name));
        if ir.is_erased(op) || is_blocked || is_kept(ir, op) {
            continue;
        }
        let twin = options.numeric_verify.then(|| twins.of(ir, op)).flatten();
        if fuse_all(ir, op, check).is_some() {
            twin.into_iter().for_each(|twin| twins.compare(ir, op, twin));
            continue;
        }
        if is_strict {
            fuse_marked_hybrid(ir, op, options, check);
        }
        // A lookup has no input to round. Any other kernel for integer weights rounds its own.
        let takes_weights = !weights_only || ir.is(op, tfl::TransposeConv::NAME);
        if (weights_too && takes_weights) || ir.is(op, tfl::EmbeddingLookup::NAME) {
            fuse_weights(ir, op, options, check);
        }
    }
    // Constants that no kernel came to take are restored before the others are rounded for good.
    let clean_up = if is_strict { RESCALE_DIRECTLY } else { CLEAN_UP };
    Greedy { fold: false, ..Greedy::new(&[clean_up]) }.run(ir, function)?;
    Greedy { fold: false, ..Greedy::new(&[FOLD_QUANTIZE]) }.run(ir, function)
}

/// Fuses every real operand and result.
fn fuse_all(ir: &mut Ir, op: Op, check: Check) -> Option<()> {
    let (mut operands, reals) = (ir.operands(op).to_vec(), real_operands(ir, op));
    for &(index, value) in &reals {
        operands[index] = source(ir, value)?;
    }
    if ir.flag(op, "_output_quantized") && ir.flag(op, "_support_output_type_float_in_quantized_op")
    {
        ir.set_operands(op, &operands);
        return Some(());
    }
    let (role, results) = (role(ir, op)?, real_results(ir, op));
    require!(!reals.is_empty() || (ir.is(op, tfl::CustomTf::NAME) && !results.is_empty()));
    let first = reals.first().and_then(|&(index, _)| ir.ty(operands[index]).quant());
    let mut types = Vec::new();
    for &result in &results {
        let unused = first.filter(|_| role.keeps_grid() && !ir.is_used(result));
        types.push(ir.ty(result).with_element(target_type(ir, result).or(unused)?.clone().ty()));
    }
    let mut activations: Vec<Type> = types.clone();
    match role {
        Role::Layer(layer) => {
            let (input, weights) =
                (ir.ty(operands[layer.input]), ir.ty(operands[layer.weights]).quant()?);
            require!(input.quant()?.signed == weights.signed && weights.bits <= 8);
            require!(weights.axis().is_none_or(|axis| axis == layer.axis));
            require!(!weights.signed || weights.is_symmetric());
            activations.push(input);
        }
        _ => activations.extend(reals.iter().map(|&(index, _)| ir.ty(operands[index]))),
    }
    require!(
        activations.iter().all(|&ty| !is_per_axis(ty) && ty.dtype() == activations[0].dtype())
    );
    require!(has_kernel(ir, op, &operands, &types, check));
    ir.set_operands(op, &operands);
    for (result, ty) in results.into_iter().zip(types) {
        ir.set_type(result, ty);
        ir.users(result)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|user| ir.replace(user, &[result]));
    }
    Some(())
}

/// What `judge` says of a copy of `op` with these operands, and these types for its real results.
pub fn on_trial<T>(
    ir: &mut Ir,
    op: Op,
    operands: &[Value],
    types: &[Type],
    judge: impl FnOnce(&Ir, Op) -> T,
) -> T {
    let trial = Builder::before(ir, op).insert_copy(op, &mut Mapping::default());
    ir.set_operands(trial, operands);
    for (result, &ty) in real_results(ir, trial).into_iter().zip(types) {
        ir.set_type(result, ty);
    }
    let verdict = judge(ir, trial);
    ir.erase(trial);
    verdict
}

fn has_kernel(ir: &mut Ir, op: Op, operands: &[Value], types: &[Type], check: Check) -> bool {
    // What is wrong with an op in float is for the runtime check to tell.
    on_trial(ir, op, operands, types, check).is_ok() || check_runtime(ir, op).is_err()
}

/// Fuses the weights of a kernel that quantizes its float input as it runs.
fn fuse_weights(ir: &mut Ir, op: Op, options: &QuantizeOptions, check: Check) -> Option<()> {
    let mut operands = ir.operands(op).to_vec();
    let is_custom = custom_setting(ir, op, &options.enable_custom_op_weight_only) == Some("false");
    let kernel = weighted(ir, op).filter(|it| it.is_hybrid && !tables::needs_exact_input(ir, op));
    for (index, value) in real_operands(ir, op) {
        if is_custom {
            operands[index] = source(ir, value).unwrap_or(value);
        } else if kernel?.operands.contains(&index) {
            let stored = source(ir, value)?;
            let (quant, origin) = (ir.ty(stored).quant()?, ir.defining_op(stored)?);
            let is_constant =
                ir.is(origin, tfl::QConst::NAME) || quantized_constant(ir, value).is_some();
            require!(is_constant && !ir.flag(origin, VOLATILE));
            require!(quant.signed && quant.is_symmetric());
            let by_rows = ir.is(op, tfl::EmbeddingLookup::NAME) && ir.rank(stored) == Some(2);
            require!(
                quant.axis().is_none() || quant.axis() == kernel?.axis.or(by_rows.then_some(0))
            );
            let is_even = ir.ty(stored).dim(-1)? % 2 == 0;
            require!(quant.bits == 8 || (ir.is(op, tfl::FullyConnected::NAME) && is_even));
            operands[index] = stored;
        }
    }
    require!(operands != ir.operands(op) && has_kernel(ir, op, &operands, &[], check));
    ir.set_operands(op, &operands);
    Some(())
}

/// Fuses the weights of a layer whose input is marked to be quantized as the model runs.
fn fuse_marked_hybrid(ir: &mut Ir, op: Op, options: &QuantizeOptions, check: Check) -> Option<()> {
    let position = tfl::Spec::of(ir, op)?.data;
    let mark = ir.defined_by(ir.operand(op, position)?, "stablehlo.composite")?;
    let stated: Attrs = ir.get(mark, "composite_attributes")?;
    require!(ir.str_attr(mark, "name")? == "quant.fake_quant");
    require!(
        stated.get("scale")?.get::<Tensor>()?.is_empty() && stated.get("dtype")?.as_str()? == "i8"
    );
    let input = *ir.operands(mark).last()?;
    fuse_weights(ir, op, options, check)?;
    ir.set_operand(op, position, input);
    if ir.is_unused(mark) {
        ir.erase(mark);
    }
    Some(())
}

fn restore_constant(rw: &mut Rewriter, dequantize: Dequantize) -> Option<Value> {
    let quantize =
        rw.defined_by(dequantize.input, Quantize::NAME).filter(|&op| rw.flag(op, VOLATILE))?;
    rw.operand(quantize, 0).filter(|&constant| rw.constant_attr(constant).is_some())
}

/// quantize(dequantize(x))  =>  x, if the type is the same.
fn cancel(rw: &mut Rewriter, quantize: Quantize) -> Option<Value> {
    source(rw, quantize.input).filter(|&stored| rw.ty(stored) == rw.root_type())
}
