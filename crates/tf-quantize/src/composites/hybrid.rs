//! The methods that need no ranges: only the weights have a grid before the model runs.

use super::bytes::{Bytes, grid};
use super::{CompositeOptions, LibraryCall};
use crate::choices::Method;
use crate::grids;
use crate::library::hybrid_name;
use crate::spot::Lifted;
use tfmill_ir::{Builder, Ir, Op, Type, require};

pub(super) fn lower(ir: &mut Ir, function: Op, options: &CompositeOptions) -> Vec<LibraryCall> {
    let calls = ir.find_all(function, "tf.PartitionedCall").into_iter();
    calls.filter_map(|call| spot(&mut Builder::before(ir, call), call, options)).collect()
}

fn spot(b: &mut Builder, call: Op, options: &CompositeOptions) -> Option<LibraryCall> {
    let lifted = Lifted::of(b, call).filter(|it| it.spot.name() == it.spot.layer.stem)?;
    // A grid for each row must span what one sum takes.
    let sums_columns = b.flag(lifted.layer, "transpose_a") || b.flag(lifted.layer, "adj_x");
    require!(!sums_columns || options.quantization_method == Method::WeightOnly);
    let (real, per_channel) = (lifted.weights(b), options.enable_per_channel_quantization);
    let weights = match Bytes::stated(b, real) {
        Some(stated) => stated.fitting(b, lifted)?,
        None => Bytes::of_weights(b, lifted, per_channel, grids::for_weights_alone)?,
    };
    call_with(b, lifted, &hybrid_name(lifted.spot.layer), &weights)
}

/// Replaces the call by that of a function which takes only its weights as bytes.
pub(super) fn call_with(
    b: &mut Builder,
    lifted: Lifted,
    name: &str,
    weights: &Bytes,
) -> Option<LibraryCall> {
    require!(weights.quant.is_symmetric() || lifted.spot.layer.looks_up());
    let mut operands = b.operands(lifted.call).to_vec();
    operands[lifted.spot.layer.weights] = weights.value;
    operands.extend(grid(b, &weights.quant, None));
    let call = LibraryCall::new(b, lifted, name, &operands, Type::F32)?;
    b.replace(lifted.call, &[call.result]);
    Some(call)
}
