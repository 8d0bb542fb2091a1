//! The names by which TFLite Micro's `MicroMutableOpResolver` registers kernels.

use tfmill_ir::{Ir, Op, View};
use tfmill_targets::MICRO;
use tfmill_tfl::{BatchMatMul, Cumsum, Custom, PadV2, field};

/// The one custom op that has a method of its own.
const DETECTOR: &str = "TFLite_Detection_PostProcess";

/// The method that registers the kernel for `op`, if there is one. Most are named after the op.
pub fn method(ir: &Ir, op: Op) -> Option<String> {
    tfmill_ir::require!(MICRO.has(ir.name(op)));
    let is_detector = || ir.str_attr(op, field!(Custom.custom_code)) == Some(DETECTOR);
    let name = match ir.name(op) {
        Custom::NAME => is_detector().then_some("detection_postprocess")?,
        BatchMatMul::NAME => "batch_mat_mul",
        Cumsum::NAME => "cum_sum",
        PadV2::NAME => "pad_v2",
        name => name.split_once('.')?.1,
    };
    let capitalized = |word: &str| match word {
        "2d" | "lstm" => word.to_uppercase(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    Some(format!("Add{}", name.split('_').map(capitalized).collect::<String>()))
}
