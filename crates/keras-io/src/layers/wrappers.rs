//! Layers that hold others.

use tfmill_tf::expr::{Expr, Size};

use super::recurrent::passes_mask_on;
use crate::Result;
use crate::call::{Call, Flow};
use crate::row::{Row, row};
use crate::walk::{alone, input_layer, nested_model};
use crate::words::{Words, rank, sizes};

pub const ROWS: &[Row] = &[
    row!("InputLayer" => input_layer).ignores("optional"),
    row!("Functional" | "Model" | "Sequential" | "Pipeline" => nested_model),
    row!("TensorFlowOpLayer" => crate::functions::node),
    row!("TimeDistributed" => time_distributed),
    row!("SpectralNormalization" => spectral_normalization).ignores("power_iterations"),
];

/// The steps count as further samples.
fn time_distributed(call: Call) -> Result<Vec<Flow>> {
    let (x, mask) = (call.elements()?, call.mask()?);
    let whole = sizes(x)?;
    let leading = whole.get(..2).ok_or("its input has no steps")?;
    let inner_mask = mask.filter(|mask| mask.rank() > Some(2));
    let inner = Flow { value: folded(x)?, mask: inner_mask.map(folded).transpose()? };
    let results = call.importer.call_inner(&call.child(0)?, alone(inner))?;
    let unfolded = |y| -> Result<Expr> {
        let rest = sizes(y)?.into_iter().skip(1);
        Ok(y.reshape_to(&leading.iter().copied().chain(rest).collect::<Vec<_>>()))
    };
    let mut outputs = Vec::new();
    for result in results {
        let mask = match (result.mask, mask) {
            _ if !call.is_keras_2() => mask.filter(|_| passes_mask_on(&call)),
            (Some(inner), _) => Some(unfolded(inner)?),
            (None, Some(mask)) if rank(mask)? > 2 => {
                Some(mask.over("tf.Any", &(2..rank(mask)? as i64).collect::<Vec<_>>(), false))
            }
            (None, mask) => mask,
        };
        outputs.push(Flow { value: unfolded(result.value)?, mask });
    }
    Ok(outputs)
}

/// Joins the first two axes.
fn folded(x: Expr) -> Result<Expr> {
    let sizes = sizes(x)?;
    let (leading, rest) = sizes.split_at(sizes.len().min(2));
    let is_known = |size: &Size| matches!(size, Size::Known(_));
    let rows =
        if leading.iter().all(is_known) { x.graph.product(leading) } else { Size::Known(-1) };
    Ok(x.reshape_to(&[&[rows], rest].concat()))
}

/// Training has normalized the kernel in place. The wrapper's own weights serve only that.
fn spectral_normalization(call: Call) -> Result<Vec<Expr>> {
    while let Some(shape) = call.next_shape() {
        call.stored(&shape)?;
    }
    let results = call.importer.call_inner(&call.child(0)?, alone(call.flow("inputs")?))?;
    Ok(results.into_iter().map(|flow| flow.value).collect())
}
