//! Norms, and the preprocessing that scales and shifts.

use tfmill_ir::{Tensor, Type};
use tfmill_tf::expr::{Expr, Size};

use super::core::{in_keras_3_with_mask, weight_along};
use crate::call::{ANY, Call, Flow};
use crate::row::{Row, row};
use crate::words::{Words, all_axes, broadcast_shape, extent, fixed, rank, sizes};
use crate::{Result, constants};

pub const ROWS: &[Row] = &[
    row!("BatchNormalization" | "BatchNormalizationV1" | "SyncBatchNormalization" => batch)
        .keeps_mask()
        .ignores("momentum synchronized fused renorm_clipping renorm_momentum"),
    row!("LayerNormalization" => layer).keeps_mask(),
    row!("GroupNormalization" => group).keeps_mask(),
    row!("RMSNormalization" => root_mean_square),
    row!("UnitNormalization" => unit).keeps_mask(),
    row!("Normalization" => |call| masked(&call, adapted(&call)?)),
    row!("Rescaling" => |call| masked(&call, rescaling(&call)?)),
];

/// A mean of more standard deviations is subtracted first. Within the offset it would cost digits.
const FARTHEST_MEAN: f64 = 64.0;

fn masked<'g>(call: &Call<'g>, value: Expr<'g>) -> Result<Vec<Flow<'g>>> {
    Ok(in_keras_3_with_mask(call, vec![Flow { value, mask: call.mask()? }]))
}

/// The statistics are constants, so this is a product and a sum.
fn batch(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let (axes, epsilon) = (call.axes("axis", x, &[-1])?, call.number("epsilon", 1e-3)?);
    // With several axes, the weights have the input's rank.
    let stored = match axes[..] {
        [axis] => vec![extent(x, axis)],
        _ => all_axes(x)?
            .iter()
            .map(|it| if axes.contains(it) { extent(x, *it) } else { 1 })
            .collect(),
    };
    let stored = call.next_shape().filter(|_| stored.contains(&ANY)).unwrap_or(stored);
    let next = || call.stored(&stored).map(|weight| weight.to_vec::<f64>());
    let gamma = call.flag("scale", true)?.then(next).transpose()?;
    let beta = call.flag("center", true)?.then(next).transpose()?;
    let (mean, variance) = (next()?, next()?);
    if call.flag("renorm", false)? {
        (0..3).try_for_each(|_| next().map(drop))?;
    }
    let shape = if axes.len() == 1 { broadcast_shape(x, &axes, &stored)? } else { stored.clone() };
    let shape: Vec<_> = shape.iter().map(|&size| size as usize).collect();
    let constant = |element: &dyn Fn(usize) -> f64| {
        let elements = Tensor::vector((0..mean.len()).map(element).collect());
        call.floats(&elements.reshape(&shape).map_err(|error| error.to_string())?)
    };
    let deviation = |at: usize| (variance[at] + epsilon).sqrt();
    let scale = |at: usize| gamma.as_ref().map_or(1.0, |gamma| gamma[at]) / deviation(at);
    let shift = |at: usize| beta.as_ref().map_or(0.0, |beta| beta[at]);
    if variance.len() != mean.len()
        || [&gamma, &beta].into_iter().flatten().any(|it| it.len() != mean.len())
    {
        return Err("its weights are not all numbers".into());
    }
    if (0..mean.len()).any(|at| mean[at].abs() > FARTHEST_MEAN * deviation(at)) {
        return Ok((x - constant(&|at| mean[at])?) * constant(&scale)? + constant(&shift)?);
    }
    Ok(x * constant(&scale)? + constant(&|at| shift(at) - mean[at] * scale(at))?)
}

/// The next weight along these axes, unless the option `key` turns it off.
fn affine<'g>(call: &Call<'g>, key: &str, x: Expr<'g>, axes: &[i64]) -> Result<Option<Expr<'g>>> {
    call.flag(key, true)?.then(|| weight_along(call, x, axes)).transpose()
}

pub fn standardized<'g>(x: Expr<'g>, axes: &[i64], epsilon: f64) -> Expr<'g> {
    let (mean, variance) = x.moments(axes);
    (x - mean) * (variance + epsilon).rsqrt()
}

fn layer(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let (axes, epsilon) = (call.axes("axis", x, &[-1])?, call.number("epsilon", 1e-3)?);
    // Despite its name, this divides by the standard deviation.
    if call.flag("rms_scaling", false)? {
        let _overruled = ["scale", "center"].map(|key| call.option(key));
        return Ok(x * (x.moments(&axes).1 + epsilon).rsqrt() * weight_along(&call, x, &axes)?);
    }
    let (gamma, beta) = (affine(&call, "scale", x, &axes)?, affine(&call, "center", x, &axes)?);
    Ok(standardized(x, &axes, epsilon).times(gamma).plus(beta))
}

fn group(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let axis = call.axis("axis", x, -1)?;
    let channels = fixed(x, axis)?;
    let groups = Some(call.int("groups", 32)?).filter(|&it| it != -1).unwrap_or(channels);
    if groups < 1 || channels % groups != 0 || axis == 0 {
        return Err(call.unfit("groups"));
    }
    if call.is_keras_2() && call.mask()?.is_some() {
        return Err("tfmill does not take a mask here".into());
    }
    let (whole, at) = (sizes(x)?, axis as usize);
    let parts = [groups, channels / groups].map(Size::Known);
    let grouped = x.reshape_to(&[&whole[..at], &parts, &whole[at + 1..]].concat());
    let within: Vec<_> = (1..=whole.len() as i64).filter(|&it| it != axis).collect();
    let y = standardized(grouped, &within, call.number("epsilon", 1e-3)?).reshape_to(&whole);
    Ok(y.times(affine(&call, "scale", x, &[axis])?).plus(affine(&call, "center", x, &[axis])?))
}

fn root_mean_square(call: Call) -> Result<Expr> {
    let x = call.input()?;
    let (axes, epsilon) = (call.axes("axis", x, &[-1])?, call.number("epsilon", 1e-6)?);
    // Keras lets the scale broadcast from the end, whichever axes it is for.
    let scale = call.weight(&call.next_shape().unwrap_or_default())?;
    Ok(x * (x.then("tf.Square").over("tf.Mean", &axes, true) + epsilon).rsqrt() * scale)
}

fn unit(call: Call) -> Result<Expr> {
    let (x, least) = (call.input()?, if call.version < (3, 6) { 1e-12 } else { 1e-24 });
    Ok(x.unit_length(&call.axes("axis", x, &[-1])?, least))
}

fn adapted<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    let x = call.input()?;
    let axes = call.axes("axis", x, &[])?;
    let kept: Vec<_> = axes.iter().map(|&axis| extent(x, axis)).collect();
    let given = |key| call.maybe(key, |it| constants::literal(it, Type::F64));
    let [mean, variance] = match (given("mean")?, given("variance")?) {
        (Some(mean), Some(variance)) => [mean, variance],
        _ => {
            let statistics = [call.stored(&kept)?, call.stored(&kept)?];
            // The number of samples that it has seen.
            call.stored(&[]).map(|_| statistics)?
        }
    };
    let spread = |statistic: &Tensor| -> Result<Expr<'g>> {
        let ones = vec![1; axes.len().saturating_sub(statistic.rank())];
        let shape = broadcast_shape(x, &axes, &[ones, statistic.dims()].concat())?;
        let values = call.floats(statistic)?;
        Ok(if statistic.rank() > axes.len() { values } else { values.reshape(&shape) })
    };
    let (mean, deviation) = (spread(&mean)?, spread(&variance)?.sqrt().max(1e-7));
    Ok(if call.flag("invert", false)? { x * deviation + mean } else { (x - mean) / deviation })
}

fn rescaling<'g>(call: &Call<'g>) -> Result<Expr<'g>> {
    let (x, scale) = (call.input()?, call.tensor_of("scale", call.float)?);
    // Keras 3 then goes by a global setting that the file does not hold.
    let fits =
        |axis| rank(scale) == Ok(1) && rank(x) == Ok(4) && extent(x, axis) == extent(scale, 0);
    let scale = if !call.is_keras_2() && fits(1) && !fits(3) { scale.widened(3) } else { scale };
    match call.option("offset").float() {
        Some(0.0) => Ok(x * scale),
        _ => Ok(x * scale + call.tensor_of("offset", call.float)?),
    }
}
