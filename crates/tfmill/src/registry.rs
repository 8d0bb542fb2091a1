//! Every dialect and every pass.

use tfmill_ir::Dialect;
use tfmill_rewrite::AnyPass;

pub(crate) static DIALECTS: &[&Dialect] = &[
    &tfmill_hlo::CHLO,
    &tfmill_hlo::MHLO,
    &tfmill_hlo::SHAPE,
    &tfmill_hlo::STABLEHLO,
    &tfmill_hlo_io::dialect::VHLO,
    &tfmill_std_ops::QUANT,
    &tfmill_std_ops::arith::DIALECT,
    &tfmill_std_ops::cf::DIALECT,
    &tfmill_std_ops::func::DIALECT,
    &tfmill_std_ops::ml_program::DIALECT,
    &tfmill_std_ops::quant::quantfork::DIALECT,
    &tfmill_std_ops::quant::quantization::DIALECT,
    &tfmill_std_ops::scf::DIALECT,
    &tfmill_std_ops::tensor::DIALECT,
    &tfmill_tf::DIALECT,
    &tfmill_tf::data_type::DIALECT,
    &tfmill_tf::device::DIALECT,
    &tfmill_tf::executor::DIALECT,
    &tfmill_tf::saved_model::DIALECT,
    &tfmill_tfl::DIALECT,
    &tfmill_tfrt::dialect::CORERT,
    &tfmill_tfrt::dialect::FALLBACK,
    &tfmill_tfrt::dialect::FALLBACK_TYPES,
    &tfmill_tfrt::dialect::GPURT,
    &tfmill_tfrt::dialect::TFRT,
];

/// What a pipeline may name: the passes that are listed, and those for TensorFlow's own tests.
pub(crate) fn nameable_passes() -> Vec<&'static dyn AnyPass> {
    [&passes(), tfmill_fixtures::PASSES, tfmill_hlo_quantize::FIXTURES].concat()
}

/// The passes that users are shown, sorted by name.
pub(crate) fn passes() -> Vec<&'static dyn AnyPass> {
    let mut passes = tfmill_rewrite::PASSES.to_vec();
    passes.extend(tfmill_quantize::PASSES);
    passes.push(&crate::standard_pipeline::STANDARD_PIPELINE);
    passes.push(&crate::standard_pipeline::TO_ML_PROGRAM);
    passes.push(&crate::pin::PIN_BATCH);
    passes.push(&crate::pin::PIN_INPUTS);
    passes.extend(tfmill_bridge::PASSES.concat());
    passes.extend(tfmill_hlo_io::PASSES);
    passes.extend(tfmill_hlo_passes::PASSES);
    passes.extend(tfmill_hlo_quantize::PASSES);
    passes.extend(tfmill_hlo_to_tf::PASSES);
    passes.extend(tfmill_hlo_to_tfl::PASSES);
    passes.extend(crate::convert::pipelines::from_hlo::PASSES);
    passes.extend(tfmill_targets::PASSES);
    passes.extend(tfmill_tf_to_hlo::PASSES);
    passes.extend(tfmill_tf_flow::PASSES.concat());
    passes.extend(tfmill_tf_passes::PASSES.concat());
    passes.extend(tfmill_tf_quantize::PASSES);
    passes.extend(tfmill_tf_quantize::saved_model::PASSES);
    passes.extend(tfmill_tf_to_tfl::PASSES);
    passes.extend(tfmill_tfl_passes::PASSES);
    passes.extend(tfmill_tfl_composites::PASSES);
    passes.extend(tfmill_tfl_control::PASSES);
    passes.extend(tfmill_tfl_escape::PASSES);
    passes.extend(tfmill_tfl_forms::PASSES);
    passes.extend(tfmill_tfl_lists::PASSES);
    passes.extend(tfmill_tfl_rnn::PASSES);
    passes.extend(tfmill_tfl_state::PASSES);
    passes.extend(tfmill_tfl_to_tf::PASSES);
    passes.extend(tfmill_tfrt::PASSES);
    passes.sort_by_key(|pass| pass.name());
    passes
}
