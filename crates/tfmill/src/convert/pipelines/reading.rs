//! Short ways through the stages, for a model that is to be run or shown and not written.

use super::litert::{has_einsum, map_to_builtins};
use super::stated::by_definition;
use super::tensorflow::{from_hlo, inline, open_xla_modules, simplify};
use crate::frontend::Source;
use tfmill_hlo_to_tf::{EXPAND_CALLS, LEGALIZE_HLO, has_hlo};
use tfmill_ir::{Ir, Type};
use tfmill_quantize::DENSIFY_WEIGHTS;
use tfmill_rewrite::{Pipeline, SYMBOL_DCE};
use tfmill_tf_passes::einsum::EINSUM;
use tfmill_tf_passes::shape_inference::SHAPE_INFERENCE;
use tfmill_tf_quantize::{CONVERT_XLA_OPS, MULTIPLY_IN_FLOAT};
use tfmill_tf_to_tfl::{DECOMPOSE_TF, LOWER_SUPPRESSION};

/// The least that the interpreter needs: no graphs, and products in place of Einsum.
pub fn for_running(source: &Source) -> Pipeline {
    if source.frontend.is_lowered {
        // It runs a file's StableHLO operators as the `tf` ops that they lower to.
        return Pipeline::of(&[&EXPAND_CALLS])
            .then_with(&LEGALIZE_HLO, |it| it.complete = true)
            .only_if(has_hlo)
            .then(&[&DENSIFY_WEIGHTS]);
    }
    unfold(source)
        .followed_by(by_definition())
        .followed_by(from_hlo(false))
        .followed_by(Pipeline::of(&[&MULTIPLY_IN_FLOAT, &CONVERT_XLA_OPS]).only_if(has_bytes))
        .followed_by(Pipeline::of(&[&SHAPE_INFERENCE, &EINSUM]).only_if(has_einsum))
}

/// The ops that a model was saved with, in one function for each signature and with their shapes.
pub fn for_inspecting(source: &Source) -> Pipeline {
    match source.frontend.is_lowered {
        true => Pipeline::default(),
        false => unfold(source).then(&[&SHAPE_INFERENCE, &SYMBOL_DCE]),
    }
}

fn has_bytes(ir: &Ir) -> bool {
    let mut results = ir.descendants(ir.module()).into_iter().flat_map(|op| ir.results(op));
    results.any(|&it| ir.element(it) == Type::I8)
}

fn unfold(source: &Source) -> Pipeline {
    source.passes().followed_by(open_xla_modules()).followed_by(inline())
}

/// For a function of one op, which the interpreter knows only as `tfl` ops.
pub fn for_lone_op() -> Pipeline {
    Pipeline::of(&[&MULTIPLY_IN_FLOAT, &CONVERT_XLA_OPS])
        .followed_by(simplify())
        .then(&[&LOWER_SUPPRESSION])
        .followed_by(simplify())
        .followed_by(map_to_builtins(false))
        .then(&[&DECOMPOSE_TF])
}
