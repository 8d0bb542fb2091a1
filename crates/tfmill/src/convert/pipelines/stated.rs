//! The stages for what StableHLO states beyond its arithmetic: composites and quantized types.

use super::quantizing::adopt_stated_grids;
use super::tensorflow::inline;
use crate::convert::plan::Plan;
use tfmill_hlo_to_tf::EXPAND_CALLS;
use tfmill_hlo_to_tfl::{self as stated, has_composites, has_quantized_hlo};
use tfmill_rewrite::{Pipeline, SYMBOL_DCE};
use tfmill_tfl_composites::LEGALIZE_STABLEHLO_COMPOSITES;

fn find_composites() -> Pipeline {
    Pipeline::of(&[&stated::BUILD_COMPOSITES, &stated::CALLS_TO_COMPOSITES])
}

pub fn lower_composites(plan: &Plan) -> Pipeline {
    find_composites()
        .then_if(plan.lowers() && plan.allow_custom_ops, &[&LEGALIZE_STABLEHLO_COMPOSITES])
        .then_if(plan.lowers(), &[&stated::LOWER_COMPOSITES, &stated::QUANTIZATION_COMPOSITES])
        .only_if(has_composites)
}

/// Every composite that is left is its decomposition by now.
fn flatten() -> Pipeline {
    Pipeline::of(&[&EXPAND_CALLS]).followed_by(inline()).then(&[&SYMBOL_DCE])
}

/// The quantizer starts from float ops, so with `--quantize` no op becomes an integer one yet.
pub fn lower_quantized_types(plan: &Plan) -> Pipeline {
    let direct = match plan.quantizes() {
        true => Pipeline::default(),
        false => {
            Pipeline::default().then_with(&stated::QUANTIZED_TO_TFL, |it| it.within_limits = true)
        }
    };
    flatten().followed_by(direct).then(&[&stated::QUANTIZED_TO_FLOAT]).only_if(has_quantized_hlo)
}

pub fn adopt_stablehlo_grids(plan: &Plan) -> Pipeline {
    adopt_stated_grids(plan).only_if(stated::states_grids)
}

/// A program as StableHLO defines it, with no builtin in place of its own arithmetic.
pub fn by_definition() -> Pipeline {
    let in_float = flatten().then(&[&stated::QUANTIZED_TO_FLOAT]).only_if(has_quantized_hlo);
    find_composites().only_if(has_composites).followed_by(in_float)
}
