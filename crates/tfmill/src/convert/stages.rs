//! The order of a conversion, and the reasons for it.

use super::plan::Plan;
use super::stage::{Stage, passes, step};
use super::{describe, device, pipelines as p, quantize};

pub(super) const STAGES: &[Stage] = &[
    // First, so that every later stage sees the sizes.
    passes("pin the batch", p::pin_batch),
    // Before any work: what a target lacks here, only another flag can give.
    step("check the inputs", device::check_inputs),
    passes("make plain functions", |plan| plan.source.passes()),
    passes("make a graph", p::make_graph).when(|plan| plan.writes_graph() && !plan.serves()),
    //
    // From a `.tflite` file.
    //
    // Weights are rounded from real numbers, whatever they were stored as.
    passes("expand weights", p::expand_weights).when(|plan| plan.reconverts()),
    // A loop's values get one grid, and its weights are constants, only if its subgraphs are regions.
    passes("open subgraphs", p::open_subgraphs)
        .when(|plan| plan.reconverts() && (plan.quantizes() || plan.reshapes_loops())),
    passes("spread pinned sizes", p::spread_sizes).when(|plan| plan.reconverts() && plan.is_pinned),
    //
    // From `tf` ops. A lenient stage runs even after one has failed, so that the user learns of
    // every op that blocks the conversion at once.
    //
    passes("open XLA modules", |_| p::open_xla_modules()).when(|plan| plan.flattens()),
    // Before inlining: only until then is it known which op a function stands for.
    passes("fuse composites", p::fuse_composites).when(|plan| plan.lowers()),
    // A loop states the open sizes that it was traced with, which may now be known.
    passes("unbind loops", p::unbind_loops).when(|plan| plan.lowers() && plan.is_pinned),
    passes("inline", |_| p::inline()).when(|plan| plan.flattens()).lenient(),
    // Before the decompositions of composites are inlined too. Some of them state quantized types.
    passes("lower composites", p::lower_composites).when(|plan| plan.flattens()).lenient(),
    passes("lower quantized types", p::lower_quantized_types).when(|plan| plan.lowers()).lenient(),
    // After inlining, which shows the rules that a weight or a size is a constant.
    passes("leave StableHLO", |plan| p::from_hlo(plan.allow_custom_ops && plan.lowers()))
        .when(|plan| plan.flattens())
        .lenient(),
    passes("simplify", |_| p::simplify()).when(|plan| plan.flattens()).lenient(),
    // After a first round of folding, which can still have all digits.
    passes("narrow float64", p::narrow_float64).when(|plan| plan.narrow_float64).lenient(),
    passes("narrow stray float64", p::narrow_stray_float64)
        .when(|plan| plan.lowers() && plan.source.frontend.strays_into_float64)
        .lenient(),
    // After simplifying: a list becomes a tensor only once its sizes are known.
    passes("lower containers", p::lower_containers)
        .when(|plan| plan.flattens() && !plan.writes_graph())
        .lenient(),
    passes("enter StableHLO", p::to_stablehlo)
        .when(|plan| plan.writes_stablehlo() && !plan.serves()),
    // The quantizer knows only LiteRT's ops. What has no builtin stays as it is.
    passes("show the layers", p::show_layers).when(|plan| plan.serves()),
    passes("legalize", p::legalize).when(|plan| plan.lowers()).lenient(),
    passes("optimize", |_| p::optimize()).when(|plan| plan.writes_litert()).lenient(),
    // After optimizing, which finds GELU by the `tf.Erf` in it.
    passes("decompose", p::decompose).when(|plan| plan.lowers()).lenient(),
    // After all that finds formulas, which would not know these forms. They are XNNPACK's, in float.
    passes("tune", p::tune).when(|plan| plan.tunes()).lenient(),
    // After the last rewrite of arithmetic. Integers hold no infinity, and no target has XNNPACK.
    passes("keep infinities", p::keep_infinities)
        .when(|plan| plan.lowers() && !plan.has_integer_activations() && !plan.has_target())
        .lenient(),
    // Last on `tf` ops: what is then left of them is let through or refused.
    passes("legalize flow and state", p::finish).when(|plan| plan.lowers()).lenient(),
    // Optimizing has removed the copies that loops and branches need.
    passes("restore copies", p::restore_copies).when(|plan| plan.reconverts()),
    //
    // Before quantizing, so that the ops that these make get ranges of their own.
    //
    passes("reshape loops", p::reshape_loops),
    passes("fit in float", p::fit_in_float).when(|plan| plan.has_consumer() && plan.quantizes()),
    passes("restore copies", p::restore_copies).when(|plan| plan.reshapes_loops()),
    // With integer activations, the stages below take the stated grids along with the measured ones.
    passes("adopt stated grids", p::adopt_stated_grids).when(|plan| {
        plan.lowers() && plan.source.frontend.states_grids && !plan.has_integer_activations()
    }),
    passes("adopt StableHLO's grids", p::adopt_stablehlo_grids)
        .when(|plan| plan.lowers() && !plan.has_integer_activations()),
    passes("prepare to quantize", p::prepare_to_quantize),
    //
    // Quantizing. For each other choice of widths that the check tries, the retried stages run again
    // on a copy of the float module.
    //
    // Before calibrating, which is to see the values at the sizes that they keep.
    step("equalize", quantize::equalize).when(|plan| plan.learns_from_samples()),
    step("calibrate", quantize::calibrate),
    // Once, for each width that a layer may get, so that no trial runs the float model again.
    step("round weights", quantize::round_weights).when(|plan| plan.learns_from_samples()),
    step("choose widths", quantize::choose_widths),
    passes("quantize activations", p::quantize_activations).retried(),
    // After activations: the layers that got no range still have their weights shrunk.
    passes("quantize weights", p::quantize_weights).retried(),
    // Before the check, which so judges the input that an app will fill.
    passes("take pixels", describe::take_pixels)
        .when(|plan| plan.describes() && plan.quantizes())
        .retried(),
    // In any file of integers, since TFLite Micro would get these wrong in silence.
    passes("convolve narrow layers", p::convolve_narrow_layers)
        .when(|plan| plan.has_integer_activations())
        .retried(),
    // Only now has each op its final types, by which a consumer takes it or not.
    passes("fit", p::fit).when(|plan| plan.has_consumer()).retried(),
    // After all that reads or folds weights. Only their codes show which of them are zero.
    passes("store sparsely", p::store_sparsely).when(|plan| plan.sparse).retried(),
    // After the last change to the ops. A target lays out its buffers by itself.
    passes("avoid overwrites", p::avoid_overwrites)
        .when(|plan| plan.writes_litert() && !plan.has_target())
        .retried(),
    passes("check the consumer", p::check_consumer).when(|plan| plan.has_consumer()).retried(),
    // Last, on the very ops that will be written.
    step("check the error", quantize::check),
    // For a server, these compute what was checked, but with their sums in integers.
    passes("multiply bytes", p::multiply_bytes).when(|plan| plan.serves()),
    passes("make a graph", p::make_graph).when(|plan| plan.writes_graph() && plan.serves()),
    passes("enter StableHLO", p::to_stablehlo)
        .when(|plan| plan.writes_stablehlo() && plan.serves()),
    // It changes no op, and needs the final types of the inputs and outputs.
    step("describe", describe::describe),
];

/// The stages that `plan` has.
pub(super) fn of<'a>(plan: &'a Plan) -> impl Iterator<Item = &'static Stage> + 'a {
    STAGES.iter().filter(|stage| (stage.applies)(plan))
}
