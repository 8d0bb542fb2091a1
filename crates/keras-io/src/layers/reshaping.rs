//! Layers that only move elements.

use tfmill_keras_files::Value;
use tfmill_tf::expr::{Expr, Size};

use super::images;
use crate::Result;
use crate::call::Call;
use crate::functions::slicing::subscript;
use crate::row::{Row, row};
use crate::words::{channels_last, extent, move_axis, of_rank, rank, repeat};

pub const ROWS: &[Row] = &[
    row!("Flatten" => flatten),
    row!("Reshape" => |call| Ok(per_sample(call.elements()?, &call.ints("target_shape")?))),
    row!("Permute" => |call| Ok(call.elements()?.transpose(&[vec![0], call.ints("dims")?].concat()))),
    row!("RepeatVector" => repeat_vector),
    row!("ZeroPadding1D" | "ZeroPadding2D" | "ZeroPadding3D" =>
        |call| Ok(call.elements()?.pad(&margins(&call, "padding")?, 0.0))),
    row!("Cropping1D" | "Cropping2D" | "Cropping3D" => cropping),
    row!("UpSampling1D" | "UpSampling3D" => repeat_positions),
    row!("UpSampling2D" => enlarge),
];

fn flatten(call: Call) -> Result<Expr> {
    let x = call.elements()?;
    let x = if call.is_channels_first()? && rank(x)? > 2 { move_axis(x, 1, -1)? } else { x };
    Ok(per_sample(x, &[-1]))
}

/// Gives each sample this shape, in which one size may be -1.
fn per_sample<'g>(x: Expr<'g>, shape: &[i64]) -> Expr<'g> {
    let product = |sizes: &[i64]| sizes.iter().try_fold(1i64, |all, &size| all.checked_mul(size));
    let own = x.shape().and_then(|shape| shape.get(1..)).filter(|it| it.iter().all(|&it| it > 0));
    let given = product(shape).map(i64::saturating_abs);
    let rest = own.and_then(product).zip(given).and_then(|(own, given)| own.checked_div(given));
    let shape: Vec<_> =
        shape.iter().map(|&it| if it < 0 { rest.unwrap_or(-1) } else { it }).collect();
    let sizes: Vec<_> = [x.size(0)].into_iter().chain(shape.into_iter().map(Size::Known)).collect();
    x.reshape_to(&sizes)
}

fn repeat_vector(call: Call) -> Result<Expr> {
    let multiples = call.graph.ints(&[1, call.count("n")?, 1]);
    Ok(of_rank(call.elements()?, 2)?.expand_dims(1).apply("tf.Tile", &[multiples]))
}

/// What is added or removed before and after each axis.
fn margins(call: &Call, key: &str) -> Result<Vec<(i64, i64)>> {
    let (numbers, rank) = (call.ints(key)?, call.spatial_rank());
    of_rank(call.elements()?, rank + 2)?;
    let spatial: Vec<_> = match numbers[..] {
        _ if numbers.iter().any(|&number| number < 0) => return Err(call.unfit(key)),
        [all] => vec![(all, all); rank],
        _ if numbers.len() == rank => numbers.iter().map(|&both| (both, both)).collect(),
        _ if numbers.len() == 2 * rank => numbers.chunks(2).map(|it| (it[0], it[1])).collect(),
        _ => return Err(call.unfit(key)),
    };
    let mut margins = vec![(0, 0); 2];
    let first = 1 + usize::from(call.is_channels_first()?);
    margins.splice(first..first, spatial);
    Ok(margins)
}

fn cropping(call: Call) -> Result<Expr> {
    let bound = |index| if index == 0 { Value::None } else { Value::Int(index) };
    let span =
        |(before, after): (i64, i64)| Value::Slice(vec![bound(before), bound(-after), Value::None]);
    subscript(
        call.elements()?,
        &margins(&call, "cropping")?.into_iter().map(span).collect::<Vec<_>>(),
    )
}

fn repeat_positions(call: Call) -> Result<Expr> {
    let (rank, first) = (call.spatial_rank(), 1 + i64::from(call.is_channels_first()?));
    let times: Vec<_> = (first..).zip(call.per_axis("size", rank, &[2])?).collect();
    repeat(of_rank(call.elements()?, rank + 2)?, &times)
}

fn enlarge(call: Call) -> Result<Expr> {
    let (factors, method) =
        (call.per_axis("size", 2, &[2])?, call.text("interpolation", "nearest")?);
    channels_last(of_rank(call.elements()?, 4)?, call.is_channels_first()?, |x| {
        let known = [0, 1].map(|at| (extent(x, at + 1) * factors[at as usize]).max(-1));
        // Standalone Keras 2 resized as TensorFlow 1 did, and its files do not say who saved them.
        if method != "nearest" && call.version < (2, 3) {
            return Err("its version of Keras interpolated in more than one way".into());
        }
        images::resize_to(x, images::plane(x) * x.graph.ints(&factors), known, method, false)
    })
}
