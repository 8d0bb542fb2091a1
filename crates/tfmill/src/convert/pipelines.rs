//! The passes between reading and writing.

use super::{ConvertOptions, Format, Quantization, Rnn, Target};
use std::path::Path;
use tfmill_hlo_io::call_module;
use tfmill_hlo_passes::UNFUSE_BATCH_NORM;
use tfmill_hlo_to_tf::{EXPAND_CALLS, LEGALIZE_HLO, has_hlo};
use tfmill_ir::Ir;
use tfmill_quantize::{DENSIFY_WEIGHTS, EXPAND_WEIGHTS};
use tfmill_rewrite::{CANONICALIZE, CSE, INLINE, Pipeline, SYMBOL_DCE};
use tfmill_tf_flow::control::{DROP_WHILE_SHAPE_INVARIANT, FUNCTIONAL_TO_REGIONS};
use tfmill_tf_flow::islands::{SPLIT_INTO_ISLAND_PER_OP, UPDATE_CONTROL_DEPENDENCIES};
use tfmill_tf_flow::resources::DECOMPOSE_RESOURCE_OPS;
use tfmill_tf_io::Source;
use tfmill_tf_passes::einsum::EINSUM;
use tfmill_tf_passes::narrow_float64::NARROW_FLOAT64;
use tfmill_tf_passes::shape_inference::{CHECK_SHAPES, SHAPE_INFERENCE};
use tfmill_tf_passes::{executor, saved_model, variables};
use tfmill_tf_to_hlo::{CHECK_EXPORT, TO_STABLEHLO};
use tfmill_tf_to_tfl as to_tfl;
use tfmill_tfl_flow::{self as flow, composite, control, escape, state};
use tfmill_tfl_passes as tfl;

pub(crate) fn for_options(options: &ConvertOptions, source: &Source) -> Pipeline {
    let folder = source.folder();
    match options.format {
        // Its control flow and state have their final form, which the passes on `tf` would undo.
        Format::Tflite | Format::C if source.format == tfmill_formats::Format::Tflite => {
            let opens = options.quantize.is_some() || options.rnn != Rnn::Loop;
            expand_weights(options)
                .followed_by(if opens { inline_subgraphs() } else { Pipeline::default() })
                .then_if(is_pinned(options), &[&SHAPE_INFERENCE, &CANONICALIZE, &SHAPE_INFERENCE])
                .followed_by(optimize())
                .then(&[&control::AVOID_FLOW_FAULTS])
        }
        Format::StableHlo => freeze(folder)
            .followed_by(open_xla_modules())
            .followed_by(to_stablehlo(options, &source.path)),
        _ if source.format == tfmill_formats::Format::Tflite => Pipeline::default(),
        Format::Mlir => freeze(folder),
        Format::GraphDef => freeze(folder).followed_by(to_graph()),
        Format::Tflite | Format::C => freeze(folder)
            .followed_by(open_xla_modules())
            .followed_by(composites(options))
            // A loop states the open sizes that it was traced with, which may now be known.
            .then_if(is_pinned(options), &[&DROP_WHILE_SHAPE_INVARIANT])
            // The user is to learn of every op that blocks the conversion, whatever else does.
            .followed_by(lower(options, &source.path).despite_failure()),
    }
}

/// A file's compressed weights become floats again, unless they are as narrow as the mode's own.
fn expand_weights(options: &ConvertOptions) -> Pipeline {
    let kept_bits = match options.quantize {
        None => return Pipeline::default(),
        Some(Quantization::Int8 | Quantization::Int16x8) => "0",
        Some(Quantization::Int4) => "4",
        Some(Quantization::Dynamic | Quantization::Fp16) => "8",
    };
    Pipeline::of(&[&DENSIFY_WEIGHTS]).then_with(&EXPAND_WEIGHTS, &[("keep-bits", kept_bits)])
}

fn is_pinned(options: &ConvertOptions) -> bool {
    super::device::batch_size(options).is_some() || !options.input_shapes.is_empty()
}

/// The least that the interpreter needs: no graphs, and products in place of Einsum.
pub(super) fn for_running(folder: &Path) -> Pipeline {
    freeze(folder)
        .followed_by(open_xla_modules())
        .followed_by(inline())
        .followed_by(from_hlo(false))
        .followed_by(Pipeline::of(&[&SHAPE_INFERENCE, &EINSUM]).only_if(has_einsum))
}

/// The ops that a model was saved with, in one function for each signature and with their shapes.
pub(crate) fn for_inspecting(folder: &Path) -> Pipeline {
    freeze(folder)
        .followed_by(open_xla_modules())
        .followed_by(inline())
        .then(&[&SHAPE_INFERENCE, &SYMBOL_DCE])
}

/// The interpreter runs a file's StableHLO operators as the `tf` ops that they lower to.
pub(super) fn for_running_tflite() -> Pipeline {
    Pipeline::of(&[&EXPAND_CALLS])
        .then_with(&LEGALIZE_HLO, &[("complete", "true")])
        .only_if(has_hlo)
        .then(&[&DENSIFY_WEIGHTS])
}

/// For a function of one op, which the interpreter knows only as `tfl` ops.
pub(crate) fn for_lone_op() -> Pipeline {
    simplify()
        .then(&[&flow::LOWER_SUPPRESSION])
        .followed_by(simplify())
        .followed_by(legalize(false))
        .then(&[&to_tfl::DECOMPOSE_TF])
}

/// One function for each signature, of `tf` ops on plain tensors whose shapes are worked out.
fn flatten(options: &ConvertOptions, model: &Path) -> Pipeline {
    inline()
        .followed_by(from_hlo(options.allow_custom_ops && options.format != Format::StableHlo))
        .followed_by(simplify())
        .followed_by(if options.narrow_float64 { narrow_float64() } else { Pipeline::default() })
        .followed_by(containers(options, model))
}

/// Comes after a first round of folding, which can still have all digits.
fn narrow_float64() -> Pipeline {
    Pipeline::of(&[&NARROW_FLOAT64]).followed_by(simplify())
}

fn to_stablehlo(options: &ConvertOptions, model: &Path) -> Pipeline {
    flatten(options, model).then(&[&DROP_WHILE_SHAPE_INVARIANT, &SHAPE_INFERENCE]).then(&[
        &TO_STABLEHLO,
        &CSE,
        &CHECK_EXPORT,
    ])
}

fn lower(options: &ConvertOptions, model: &Path) -> Pipeline {
    let is_coarse = super::quantize::activation_bits(options).is_some();
    flatten(options, model)
        // In float they stay arithmetic, which rounds onto the very grid that they were trained on.
        .then_if(is_coarse, &[&to_tfl::STATE_WIDE_RANGES])
        .followed_by(legalize(is_coarse))
        .followed_by(optimize())
        .followed_by(decompose(is_coarse))
        // Integers hold no infinity, and no target computes with XNNPACK.
        .then_if(!is_coarse && options.target.is_none(), &[&tfl::KEEP_INFINITIES])
        .followed_by(finish(options))
}

/// From the imported graph to functions of plain `tf` ops, with constants for variables.
fn freeze(folder: &Path) -> Pipeline {
    Pipeline::default()
        .then_with(&saved_model::ASSET_SINKING, &[("saved-model-dir", &folder.to_string_lossy())])
        // A branch that only training takes may hold ops that have no resource counterpart.
        .then(&[&executor::SWITCH_FOLD, &executor::GRAPH_PRUNING])
        .then(&[&variables::REFERENCES_TO_RESOURCES, &executor::FUNCTIONALIZE_CONTROL_FLOW])
        .then(&[&executor::EXECUTOR_TO_FUNCTIONAL, &saved_model::OPTIMIZE_GLOBAL_TENSORS])
        .then_with(&saved_model::FREEZE_GLOBAL_TENSORS, &[("allow-mutable-tensors", "true")])
        .then(&[&variables::FREEZE_VARIABLES])
}

/// Stays within TensorFlow's own ops, and ends with a node for each.
fn to_graph() -> Pipeline {
    Pipeline::default()
        .then_with(&INLINE, &[("default-pipeline", "")])
        .then(&[
            &variables::PRUNE_INITIALIZERS,
            &SHAPE_INFERENCE,
            &CANONICALIZE,
            &CHECK_SHAPES,
            &CSE,
        ])
        .then(&[
            &executor::FUNCTIONAL_TO_EXECUTOR,
            &SPLIT_INTO_ISLAND_PER_OP,
            &UPDATE_CONTROL_DEPENDENCIES,
        ])
}

/// Only before inlining is it known which op a function stands for.
fn composites(options: &ConvertOptions) -> Pipeline {
    let custom_ops = ("allow-custom-ops", &*options.allow_custom_ops.to_string());
    Pipeline::default()
        .then_with(&composite::PREPARE_COMPOSITES, &[("prefer-bodies", "true"), custom_ops])
        .then(&[&composite::LEGALIZE_DETECTORS])
}

/// What JAX has exported becomes functions of StableHLO ops, called like any others.
fn open_xla_modules() -> Pipeline {
    Pipeline::of(&[&call_module::DESERIALIZE, &call_module::TO_CALL])
}

/// Comes after inlining, which shows the rules that a weight or a size is a constant.
fn from_hlo(allow_custom_ops: bool) -> Pipeline {
    Pipeline::default()
        .then_if(allow_custom_ops, &[&composite::LEGALIZE_STABLEHLO_COMPOSITES])
        .then(&[&EXPAND_CALLS])
        .followed_by(inline())
        .then(&[&UNFUSE_BATCH_NORM, &CSE])
        .then_with(&LEGALIZE_HLO, &[("complete", "true")])
        .then(&[&SYMBOL_DCE])
        .only_if(has_hlo)
}

fn inline() -> Pipeline {
    Pipeline::of(&[&FUNCTIONAL_TO_REGIONS])
        .then_with(&INLINE, &[("default-pipeline", ""), ("force", "true")])
        .then(&[&variables::PRUNE_INITIALIZERS])
}

/// A loop's values get one grid, and its weights are constants, only if its subgraphs are regions.
fn inline_subgraphs() -> Pipeline {
    Pipeline::of(&[&FUNCTIONAL_TO_REGIONS])
        .then_with(&INLINE, &[("default-pipeline", ""), ("force", "true")])
        .then(&[&control::LEGALIZE_CONTROL_FLOW, &control::REDUCE_WHILE])
}

/// Shapes let constants fold, and constants let more shapes be known.
fn simplify() -> Pipeline {
    Pipeline::of(&[&SHAPE_INFERENCE, &to_tfl::SIMPLIFY_TF, &SHAPE_INFERENCE, &CHECK_SHAPES, &CSE])
}

/// Variables, lists and tables come down to what LiteRT has, once shapes and constants are known.
fn containers(options: &ConvertOptions, model: &Path) -> Pipeline {
    // A program for XLA cannot fail as it runs.
    let is_for_litert = options.format != Format::StableHlo;
    let lists = [
        ("allow-tensorlist-pass-through", "true"),
        ("enable-dynamic-update-slice", "true"),
        ("check-indices", &is_for_litert.to_string()),
    ];
    Pipeline::of(&[&DECOMPOSE_RESOURCE_OPS, &control::REDUCE_WHILE])
        .then_with(&flow::LOWER_TENSOR_LISTS, &lists)
        .then_with(&state::EMBED_VOCABULARIES, &[("within", &model.to_string_lossy())])
        .then(&[&state::LOWER_TABLES, &flow::LOWER_SUPPRESSION])
        .followed_by(simplify())
        .then(&[&variables::DROP_IDLE_VARIABLES, &variables::PRUNE_INITIALIZERS])
        .only_if(flow::needs_lowering)
}

/// With `is_coarse`, activations will be quantized.
fn legalize(is_coarse: bool) -> Pipeline {
    // A dilated convolution is recognized while it is still a `tf` op.
    Pipeline::of(&[&to_tfl::IDENTIFY_DILATED_CONV])
        .only_if(|ir| has(ir, "tf.BatchToSpaceND"))
        .followed_by(Pipeline::of(&[&EINSUM]).only_if(has_einsum))
        .then(&[&to_tfl::PREPARE_TF])
        .then_with(&to_tfl::AVOID_KERNEL_FAULTS, &[("coarse", &is_coarse.to_string())])
        .then(&[&to_tfl::LEGALIZE_TF, &tfmill_quantize::FOLD_QUANTIZED_WEIGHTS])
}

/// Comes after a first round of optimizing, which finds GELU by the `tf.Erf` in it.
fn decompose(is_coarse: bool) -> Pipeline {
    Pipeline::default()
        .then_with(&to_tfl::DECOMPOSE_TF, &[("coarse", &is_coarse.to_string())])
        .followed_by(optimize())
        .only_if(|ir| ir.descendants(ir.module()).into_iter().any(|op| ir.dialect_name(op) == "tf"))
}

pub(super) fn optimize() -> Pipeline {
    Pipeline::of(&[&CSE, &tfl::SIMPLIFY_SHAPES, &tfl::OPTIMIZE_BROADCAST_LIKE, &tfl::OPTIMIZE])
        .then(&[&CSE, &tfl::SIMPLIFY_SHAPES, &tfl::OPTIMIZE_BATCH_MATMUL, &tfl::PUSH_TRANSPOSE])
        .then(&[&tfl::OPTIMIZE, &CSE])
}

/// Control flow and state become builtins, and what is then left is let through or refused.
fn finish(options: &ConvertOptions) -> Pipeline {
    let hatches = [
        ("select-tf-ops", &*options.select_tf_ops.to_string()),
        ("allow-custom-ops", &*options.allow_custom_ops.to_string()),
        ("target", options.target.map_or("", Target::name)),
    ];
    Pipeline::of(&[
        &control::LEGALIZE_CONTROL_FLOW,
        &control::REDUCE_WHILE,
        &control::AVOID_FLOW_FAULTS,
    ])
    .then(&[&state::LEGALIZE_TABLES, &state::LEGALIZE_VARIABLES, &state::INSERT_CALL_ONCE])
    .then_with(&escape::LEGALIZE_LEFTOVERS, &hatches)
    .then_if(options.select_tf_ops, &[&escape::GROUP_FLEX_OPS])
}

fn has(ir: &Ir, name: &str) -> bool {
    !ir.find_all(ir.module(), name).is_empty()
}

fn has_einsum(ir: &Ir) -> bool {
    has(ir, "tf.Einsum")
}
