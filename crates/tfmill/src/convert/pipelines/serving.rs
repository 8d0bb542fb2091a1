//! The stages by which a graph or StableHLO goes through the quantizer, and comes back from it.

use super::litert::{has_einsum, optimize};
use crate::convert::plan::Plan;
use tfmill_quantize::{ADOPT_TRAINED_TYPES, FOLD_QUANTIZED_WEIGHTS};
use tfmill_rewrite::{Afterwards, CANONICALIZE, CSE, INLINE, Pipeline, SYMBOL_DCE};
use tfmill_tf_passes::einsum::EINSUM;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;
use tfmill_tf_quantize::{self as quant, Method};
use tfmill_tf_to_tfl::{IDENTIFY_DILATED_CONV, LEGALIZE_TF, PREPARE_TF};
use tfmill_tfl_control::REDUCE_WHILE;
use tfmill_tfl_to_tf::{RAISE_LAYERS, RAISE_TO_TF};

/// Nothing works around LiteRT's kernels here, and loops, lists, tables and variables stay
/// TensorFlow's own.
pub fn show_layers(_: &Plan) -> Pipeline {
    // A weight that a loop hands on from turn to turn is a constant to the layer that takes it.
    Pipeline::of(&[&REDUCE_WHILE, &quant::CONVERT_XLA_OPS, &IDENTIFY_DILATED_CONV])
        .followed_by(Pipeline::of(&[&EINSUM]).only_if(has_einsum))
        .then_with(&PREPARE_TF, |it| it.merge_transposes = false)
        .then_with(&LEGALIZE_TF, |it| {
            it.preserve_assert_op = true;
            it.prefer_batch_matmul = true;
        })
        .then(&[&FOLD_QUANTIZED_WEIGHTS])
        .followed_by(optimize())
        .then(&[&ADOPT_TRAINED_TYPES])
}

pub fn multiply_bytes(_: &Plan) -> Pipeline {
    Pipeline::of(&[&RAISE_LAYERS, &FOLD_QUANTIZED_WEIGHTS, &RAISE_TO_TF])
        .then_with(&quant::LIFT_LAYERS, |it| it.only_planned = true)
        .followed_by(call_library(Method::Dynamic))
        .then_with(&quant::LIFT_SPOTS, |it| it.only_planned = true)
        // Last, since it also lowers the casts that no layer takes.
        .followed_by(call_library(Method::Static))
        .then_with(&INLINE, |it| it.afterwards = Afterwards::Nothing)
        .then(&[
            &SHAPE_INFERENCE,
            &CANONICALIZE,
            &quant::REPLACE_CAST_HACKS,
            &quant::OPTIMIZE,
            &CSE,
        ])
}

/// The libraries of two methods have the same names, so each goes once it has been used.
fn call_library(method: Method) -> Pipeline {
    Pipeline::default()
        .then_with(&quant::INSERT_LIBRARY, |it| it.quantization_method = method)
        .then_with(&quant::QUANTIZE_COMPOSITES, |it| {
            it.quantization_method = method;
            it.round_averages = false;
        })
        .then(&[&SYMBOL_DCE])
}
