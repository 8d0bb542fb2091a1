//! The stages that make LiteRT's ops, improve them, and fit them to their consumer.

use super::tensorflow::inline_into_regions;
use crate::convert::plan::{Plan, Quantizing, Trial};
use crate::{Quantization, Rnn};
use tfmill_ir::Ir;
use tfmill_quantize::{FOLD_QUANTIZED_WEIGHTS, REMOVE_ROUND_TRIPS};
use tfmill_rewrite::{CANONICALIZE, CSE, Pipeline};
use tfmill_targets::CHECK;
use tfmill_tf_passes::einsum::EINSUM;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;
use tfmill_tf_to_tfl as to_tfl;
use tfmill_tfl_control::{AVOID_FLOW_FAULTS, LEGALIZE_CONTROL_FLOW, REDUCE_WHILE};
use tfmill_tfl_escape::{GROUP_FLEX_OPS, LEGALIZE_LEFTOVERS};
use tfmill_tfl_forms::FIT;
use tfmill_tfl_passes as tfl;
use tfmill_tfl_rnn::{FUSE_LSTM, UNROLL_LOOPS};
use tfmill_tfl_state::{INSERT_CALL_ONCE, LEGALIZE_TABLES, LEGALIZE_VARIABLES};

pub fn open_subgraphs(_: &Plan) -> Pipeline {
    inline_into_regions().then(&[&LEGALIZE_CONTROL_FLOW, &REDUCE_WHILE])
}

pub fn spread_sizes(_: &Plan) -> Pipeline {
    Pipeline::of(&[&SHAPE_INFERENCE, &CANONICALIZE, &SHAPE_INFERENCE])
}

pub fn legalize(plan: &Plan) -> Pipeline {
    let is_coarse = plan.has_integer_activations();
    Pipeline::default()
        // In float they stay arithmetic, which rounds onto the very grid that they were trained on.
        .then_if(is_coarse, &[&to_tfl::STATE_WIDE_RANGES])
        .followed_by(map_to_builtins(is_coarse))
}

/// With `is_coarse`, activations will be quantized.
pub(super) fn map_to_builtins(is_coarse: bool) -> Pipeline {
    // A dilated convolution is recognized while it is still a `tf` op.
    Pipeline::of(&[&to_tfl::IDENTIFY_DILATED_CONV])
        .only_if(|ir| has(ir, "tf.BatchToSpaceND"))
        .followed_by(Pipeline::of(&[&EINSUM]).only_if(has_einsum))
        .then_with(&to_tfl::PREPARE_TF, |it| it.merge_transposes = false)
        .then_with(&to_tfl::AVOID_KERNEL_FAULTS, |it| it.coarse = is_coarse)
        .then_with(&to_tfl::LEGALIZE_TF, |it| it.prefer_batch_matmul = true)
        .then(&[&FOLD_QUANTIZED_WEIGHTS])
}

/// Formulas are found, and matrix products take over their transposes, before the layout is chosen.
/// What a transpose hid from a layer is fused after that.
pub fn optimize() -> Pipeline {
    Pipeline::of(&[&CSE, &tfl::SIMPLIFY_SHAPES, &tfl::OPTIMIZE_BROADCAST_LIKE])
        .then_with(&tfl::OPTIMIZE, |it| it.move_transposes = false)
        .then(&[&CSE, &tfl::SIMPLIFY_SHAPES, &tfl::OPTIMIZE_BATCH_MATMUL, &tfl::LAYOUT])
        .then_with(&tfl::OPTIMIZE, |it| it.move_transposes = false)
        .then(&[&CSE])
}

pub fn decompose(plan: &Plan) -> Pipeline {
    Pipeline::default()
        .then_with(&to_tfl::DECOMPOSE_TF, |it| it.coarse = plan.has_integer_activations())
        .followed_by(optimize())
        .only_if(has_tf_ops)
}

pub fn tune(plan: &Plan) -> Pipeline {
    let rounding = plan.quantizing.as_ref().filter(|it| it.mode != Quantization::Fp16);
    let has_samples = |it: &Quantizing| matches!(&it.trial, Trial::Samples(all) if !all.is_empty());
    Pipeline::default()
        .then_with(&tfl::TUNE, |it| {
            it.keep_weights = rounding.is_some() || plan.sparse;
            it.keep_rows = rounding.is_some_and(has_samples);
        })
        // What was trained on grids is to compute in integers.
        .only_if(|ir| !has(ir, "tfl.quantize"))
}

pub fn keep_infinities(_: &Plan) -> Pipeline {
    Pipeline::of(&[&tfl::KEEP_INFINITIES])
}

pub fn finish(plan: &Plan) -> Pipeline {
    Pipeline::of(&[&LEGALIZE_CONTROL_FLOW, &REDUCE_WHILE, &AVOID_FLOW_FAULTS])
        .then(&[&LEGALIZE_TABLES, &LEGALIZE_VARIABLES, &INSERT_CALL_ONCE])
        .then_with(&LEGALIZE_LEFTOVERS, |it| {
            it.select_tf_ops = plan.select_tf_ops;
            it.allow_custom_ops = plan.allow_custom_ops;
            it.target = plan.consumer.target.map(|target| target.name.into());
        })
        .then_if(plan.select_tf_ops, &[&GROUP_FLEX_OPS])
}

pub fn restore_copies(_: &Plan) -> Pipeline {
    Pipeline::of(&[&AVOID_FLOW_FAULTS])
}

pub fn reshape_loops(plan: &Plan) -> Pipeline {
    match plan.rnn {
        Rnn::Loop => Pipeline::default(),
        Rnn::Fused => Pipeline::of(&[&FUSE_LSTM]).followed_by(optimize()),
        Rnn::Unrolled => Pipeline::of(&[&UNROLL_LOOPS]).followed_by(optimize()),
    }
}

pub fn fit_in_float(plan: &Plan) -> Pipeline {
    fit_to(plan, plan.has_integer_activations()).then(&[&CANONICALIZE, &CSE])
}

pub fn fit(plan: &Plan) -> Pipeline {
    fit_to(plan, false).then(&[&REMOVE_ROUND_TRIPS, &CANONICALIZE, &CSE, &AVOID_FLOW_FAULTS])
}

fn fit_to(plan: &Plan, before_quantization: bool) -> Pipeline {
    Pipeline::default().then_with(&FIT, |it| {
        it.target = plan.consumer.target;
        it.runtime = plan.consumer.runtime;
        it.before_quantization = before_quantization;
    })
}

pub fn avoid_overwrites(_: &Plan) -> Pipeline {
    Pipeline::of(&[&tfl::AVOID_OVERWRITES])
}

pub fn check_consumer(plan: &Plan) -> Pipeline {
    Pipeline::default().then_with(&CHECK, |it| *it = plan.consumer)
}

fn has(ir: &Ir, name: &str) -> bool {
    !ir.find_all(ir.module(), name).is_empty()
}

pub(super) fn has_tf_ops(ir: &Ir) -> bool {
    ir.descendants(ir.module()).into_iter().any(|op| ir.dialect_name(op) == "tf")
}

pub(super) fn has_einsum(ir: &Ir) -> bool {
    has(ir, "tf.Einsum")
}
