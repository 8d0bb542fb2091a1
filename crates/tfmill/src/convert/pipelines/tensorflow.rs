//! The stages on `tf` ops, and those that leave them for a graph or for StableHLO.

use crate::convert::plan::Plan;
use crate::pin::PIN_BATCH;
use tfmill_hlo_io::call_module;
use tfmill_hlo_passes::UNFUSE_BATCH_NORM;
use tfmill_hlo_to_tf::{EXPAND_CALLS, LEGALIZE_HLO, has_hlo};
use tfmill_ir::Ir;
use tfmill_rewrite::{Afterwards, CANONICALIZE, CSE, INLINE, Pipeline, SYMBOL_DCE};
use tfmill_tf_flow::control::{
    DROP_WHILE_SHAPE_INVARIANT, FUNCTIONAL_TO_REGIONS, REGIONS_TO_FUNCTIONAL,
};
use tfmill_tf_flow::islands::{SPLIT_INTO_ISLAND_PER_OP, UPDATE_CONTROL_DEPENDENCIES};
use tfmill_tf_flow::resources::DECOMPOSE_RESOURCE_OPS;
use tfmill_tf_passes::executor::FUNCTIONAL_TO_EXECUTOR;
use tfmill_tf_passes::narrow_float64::{NARROW_FLOAT64, NARROW_STRAY_FLOAT64, is_stray};
use tfmill_tf_passes::shape_inference::{CHECK_SHAPES, SHAPE_INFERENCE};
use tfmill_tf_passes::variables::{DROP_IDLE_VARIABLES, PRUNE_INITIALIZERS};
use tfmill_tf_to_hlo::{CHECK_EXPORT, TO_STABLEHLO};
use tfmill_tf_to_tfl::{LOWER_SUPPRESSION, SIMPLIFY_TF, is_suppression};
use tfmill_tfl_composites::{
    LEGALIZE_DETECTORS, LEGALIZE_STABLEHLO_COMPOSITES, PREPARE_COMPOSITES,
};
use tfmill_tfl_control::REDUCE_WHILE;
use tfmill_tfl_lists::{LOWER_TENSOR_LISTS, has_lists};
use tfmill_tfl_state::{EMBED_VOCABULARIES, LOWER_TABLES};

pub fn pin_batch(plan: &Plan) -> Pipeline {
    let pin = |batch| Pipeline::default().then_with(&PIN_BATCH, |it| *it = batch);
    plan.batch.map(pin).unwrap_or_default()
}

/// Stays within TensorFlow's own ops, and ends with a node for each.
pub fn make_graph(_: &Plan) -> Pipeline {
    Pipeline::of(&[&REGIONS_TO_FUNCTIONAL])
        .then_with(&INLINE, |it| it.afterwards = Afterwards::Nothing)
        .then(&[&PRUNE_INITIALIZERS, &SHAPE_INFERENCE, &CANONICALIZE, &CHECK_SHAPES, &CSE])
        .then(&[&FUNCTIONAL_TO_EXECUTOR, &SPLIT_INTO_ISLAND_PER_OP, &UPDATE_CONTROL_DEPENDENCIES])
}

/// What JAX has exported becomes functions of StableHLO ops, called like any others.
pub fn open_xla_modules() -> Pipeline {
    Pipeline::of(&[&call_module::DESERIALIZE, &call_module::TO_CALL])
}

pub fn fuse_composites(plan: &Plan) -> Pipeline {
    Pipeline::default()
        .then_with(&PREPARE_COMPOSITES, |it| {
            it.prefer_bodies = true;
            it.allow_custom_ops = plan.allow_custom_ops;
        })
        .then(&[&LEGALIZE_DETECTORS])
}

pub fn unbind_loops(_: &Plan) -> Pipeline {
    Pipeline::of(&[&DROP_WHILE_SHAPE_INVARIANT])
}

pub fn inline() -> Pipeline {
    inline_into_regions().then(&[&PRUNE_INITIALIZERS])
}

pub(super) fn inline_into_regions() -> Pipeline {
    Pipeline::of(&[&FUNCTIONAL_TO_REGIONS]).then_with(&INLINE, |it| {
        it.afterwards = Afterwards::Nothing;
        it.force = true;
    })
}

pub fn from_hlo(makes_custom_ops: bool) -> Pipeline {
    Pipeline::default()
        .then_if(makes_custom_ops, &[&LEGALIZE_STABLEHLO_COMPOSITES])
        .then(&[&EXPAND_CALLS])
        .followed_by(inline())
        .then(&[&UNFUSE_BATCH_NORM, &CSE])
        .then_if(makes_custom_ops, &[&tfmill_tfl_composites::LEGALIZE_CUSTOM_CALLS])
        .then_with(&LEGALIZE_HLO, |it| it.complete = true)
        .then(&[&SYMBOL_DCE])
        .only_if(has_hlo)
}

/// Shapes let constants fold, and constants let more shapes be known.
pub fn simplify() -> Pipeline {
    Pipeline::of(&[&SHAPE_INFERENCE, &SIMPLIFY_TF, &SHAPE_INFERENCE, &CHECK_SHAPES, &CSE])
}

pub fn narrow_float64(_: &Plan) -> Pipeline {
    Pipeline::of(&[&NARROW_FLOAT64]).followed_by(simplify())
}

pub fn narrow_stray_float64(_: &Plan) -> Pipeline {
    Pipeline::of(&[&NARROW_STRAY_FLOAT64]).followed_by(simplify()).only_if(is_stray)
}

/// Variables, lists, tables and suppressions come down to what LiteRT has.
pub fn lower_containers(plan: &Plan) -> Pipeline {
    Pipeline::of(&[&DECOMPOSE_RESOURCE_OPS, &REDUCE_WHILE])
        .then_with(&LOWER_TENSOR_LISTS, |it| {
            it.allow_tensorlist_pass_through = true;
            it.explain_pass_through = true;
            it.enable_dynamic_update_slice = true;
            // A program for XLA cannot fail as it runs.
            it.check_indices = plan.writes_litert();
        })
        .then_with(&EMBED_VOCABULARIES, |it| it.within = Some(plan.source.input.path.clone()))
        .then(&[&LOWER_TABLES, &LOWER_SUPPRESSION])
        .followed_by(simplify())
        .then(&[&DROP_IDLE_VARIABLES, &PRUNE_INITIALIZERS])
        .only_if(has_containers)
}

fn has_containers(ir: &Ir) -> bool {
    let is_container =
        |op| matches!(ir.name(op), "tf.VarHandleOp" | "tf.HashTableV2") || is_suppression(ir, op);
    ir.descendants(ir.module()).into_iter().any(is_container) || has_lists(ir, ir.module())
}

pub fn to_stablehlo(_: &Plan) -> Pipeline {
    Pipeline::of(&[&DROP_WHILE_SHAPE_INVARIANT, &SHAPE_INFERENCE])
        .then_with(&TO_STABLEHLO, |it| it.for_export = true)
        .then(&[&CSE, &CHECK_EXPORT])
}
