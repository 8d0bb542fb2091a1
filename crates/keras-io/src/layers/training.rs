//! Layers that act in training only. None of their options matters.

use crate::row::{Row, row};

pub const ROWS: &[Row] = &[
    row!("Dropout" | "AlphaDropout" | "GaussianDropout" | "GaussianNoise" | "SpatialDropout1D"
        | "SpatialDropout2D" | "SpatialDropout3D" | "ActivityRegularization" => |call| call.elements())
    .keeps_mask()
    .ignores("*"),
    // Of `keras.applications`.
    row!("StochasticDepth" => |call| call.elements()).ignores("*"),
    row!("AugMix" | "CutMix" | "Equalization" | "MixUp" | "RandAugment" | "RandomBrightness"
        | "RandomColorDegeneration" | "RandomColorJitter" | "RandomContrast"
        | "RandomElasticTransform" | "RandomErasing" | "RandomFlip" | "RandomGaussianBlur"
        | "RandomGrayscale" | "RandomHeight" | "RandomHue" | "RandomInvert" | "RandomPerspective"
        | "RandomPosterization" | "RandomRotation" | "RandomSaturation" | "RandomSharpness"
        | "RandomShear" | "RandomTranslation" | "RandomWidth" | "RandomZoom" | "Solarization" =>
        |call| call.input())
    .ignores("*"),
];
