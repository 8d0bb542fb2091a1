//! `tfl-prepare-tf`: brings TensorFlow ops into the forms that builtins have.

mod batch_norm;
mod fake_quant;
mod forms;
pub(crate) mod slices;
mod transposes;
mod xla;

use crate::legalize::convolution;
use crate::pass_through;
use tfmill_ir::{Op, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, options, rules};

options! {
    pub struct PrepareTfOptions {
        /// Lower 16-bit float convolutions too
        allow_bf16_and_f16_type_legalization: bool = false,
        /// No effect: a grid always has the steps it was trained with
        use_fake_quant_num_bits: bool = true,
        /// Merge transposes, which tfl-layout does too
        merge_transposes: bool = true,
    }
}

pub static PREPARE_TF: Pass<PrepareTfOptions> = Pass::on_any_op(
    "tfl-prepare-tf",
    "Removes pass-through ops, expands batch norm, and lowers planar convolutions",
    |ir, root, run| {
        let halves =
            if run.options.allow_bf16_and_f16_type_legalization { HALF_CONVOLUTIONS } else { &[] };
        let merging = if run.options.merge_transposes { transposes::RULES } else { &[] };
        Greedy { top_down: true, ..Greedy::new(&[RULES, &[merging, halves]].concat()) }
            .run(ir, root)
    },
);

pub(crate) static RULES: &[&[Rule]] = &[
    pass_through::RULES,
    batch_norm::RULES,
    fake_quant::RULES,
    forms::RULES,
    slices::RULES,
    xla::RULES,
    rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => |rw, op| convolve(rw, op, &[Type::F32])],
];

static HALF_CONVOLUTIONS: &[Rule] = rules!["tf.Conv2D" | "tf.DepthwiseConv2dNative" => |rw, op| convolve(rw, op, &[Type::F16, Type::BF16])];

fn convolve(rw: &mut Rewriter, op: Op, elements: &[Type]) -> Option<Value> {
    require!(
        elements.contains(&rw.root_type().element()) && convolution::has_known_channels(rw, op)
    );
    convolution::conv_2d(rw, op)
}
