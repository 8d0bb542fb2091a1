//! The quantizer's steps, in their order.

use crate::calibration::INSERT_AGGREGATORS;
use crate::finish::POST_QUANTIZE;
use crate::layout::PROCESS_NCHW;
use crate::lift::{LIFT_SPOTS, LiftOptions};
use crate::modules::TO_CALL;
use crate::prepare::PREPARE_QUANTIZE;
use crate::quantize::QUANTIZE;
use crate::simplify::{PREPARE_LIFTING, REMOVE_SHARDINGS};
use crate::to_math::TO_MATH;
use crate::weights::{INSERT_WEIGHT_GRIDS, WeightOptions};
use tfmill_rewrite::{INLINE, Pass, Pipeline, options};

pub static BEFORE_CALIBRATION: Pass = Pass::pipeline(
    "stablehlo-test-pre-calibration-component",
    "Lifts the spots of a StableHLO program, and marks the values whose ranges they need",
    |_| {
        Pipeline::of(&[&INLINE, &REMOVE_SHARDINGS, &PREPARE_LIFTING, &PROCESS_NCHW])
            // Again, since a bias is now a transposed broadcast.
            .then(&[&PREPARE_LIFTING])
            .then_with(&LIFT_SPOTS, LiftOptions::for_layers)
            .then(&[&INSERT_AGGREGATORS])
    },
);

pub static QUANTIZE_COMPOSITES: Pass<WeightOptions> = Pass::pipeline(
    "tf-stablehlo-quantize-composite-functions",
    "Gives quantized types to the lifted StableHLO functions that have ranges, and calls them",
    |options| {
        let per_channel = options.enable_per_channel_quantized_weight;
        Pipeline::default()
            .then_with(&INSERT_WEIGHT_GRIDS, |it| *it = options.clone())
            .then_with(&PREPARE_QUANTIZE, |it| it.enable_per_channel_quantized_weight = per_channel)
            .then(&[&QUANTIZE, &POST_QUANTIZE, &TO_CALL])
    },
);

options! {
    pub struct AfterCalibrationOptions {
        /// Spell the quantized types out in integers
        unpack_quantized_types: bool = true,
    }
}

pub static AFTER_CALIBRATION: Pass<AfterCalibrationOptions> = Pass::pipeline(
    "stablehlo-test-post-calibration-component",
    "Quantizes the lifted spots that have ranges, and inlines them",
    |options| {
        Pipeline::of(&[&QUANTIZE_COMPOSITES, &INLINE])
            .then_if(options.unpack_quantized_types, &[&TO_MATH])
    },
);
