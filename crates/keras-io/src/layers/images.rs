//! Resizing and cropping pictures.

use tfmill_ir::Type;
use tfmill_tf::expr::{Expr, Size};

use crate::Result;
use crate::call::Call;
use crate::row::{Row, row};
use crate::words::{Words, channels_last, extent, of_rank, rank};

pub const ROWS: &[Row] = &[
    row!("Resizing" => resizing),
    row!("CenterCrop" => center_crop),
    row!("RandomCrop" => random_crop),
    row!("AutoContrast" => auto_contrast).ignores("data_format"),
];

/// Lets `formula` see a batch of pictures with their channels last.
pub fn on_pictures<'g>(
    call: &Call<'g>,
    x: Expr<'g>,
    formula: impl FnOnce(Expr<'g>) -> Result<Expr<'g>>,
) -> Result<Expr<'g>> {
    let is_first = call.is_channels_first()?;
    match rank(x)? {
        3 => Ok(channels_last(x.expand_dims(0), is_first, formula)?.without_axes(&[0])),
        _ => channels_last(of_rank(x, 4)?, is_first, formula),
    }
}

fn target<'g>(call: &Call<'g>) -> Result<[Size<'g>; 2]> {
    Ok([Size::Known(call.count("height")?), Size::Known(call.count("width")?)])
}

/// The height and the width, as a vector.
pub fn plane(x: Expr) -> Expr {
    match [extent(x, 1), extent(x, 2)] {
        known if !known.contains(&-1) => x.graph.ints(&known),
        _ => x.measure(Type::I32).slice(0, 1, Some(3), 1),
    }
}

/// The type of `x` with another height and width.
fn resized_type(x: Expr, [height, width]: [i64; 2]) -> Type {
    x.ty().with_shape(&[extent(x, 0), height, width, extent(x, 3)])
}

/// As `tf.image.resize` does it.
pub fn resize<'g>(
    x: Expr<'g>,
    size: [Size<'g>; 2],
    method: &str,
    antialias: bool,
) -> Result<Expr<'g>> {
    resize_to(x, x.graph.sizes(&size), size.map(Size::or_open), method, antialias)
}

/// `wanted` is a vector of two, which is `known` as far as that goes.
pub fn resize_to<'g>(
    x: Expr<'g>,
    wanted: Expr<'g>,
    known: [i64; 2],
    method: &str,
    antialias: bool,
) -> Result<Expr<'g>> {
    let x = if method == "nearest" { x } else { x.cast(Type::F32) };
    let ty = resized_type(x, known);
    let centered = |name| x.op(name, &[wanted]).attr("half_pixel_centers", true).emit_as(ty);
    let kernel = match method {
        "nearest" => return Ok(centered("tf.ResizeNearestNeighbor")),
        "bilinear" if !antialias => return Ok(centered("tf.ResizeBilinear")),
        "bicubic" if !antialias => return Ok(centered("tf.ResizeBicubic")),
        "area" => return Ok(x.op("tf.ResizeArea", &[wanted]).emit_as(ty)),
        "bilinear" => "triangle",
        "bicubic" => "keyscubic",
        "lanczos3" | "lanczos5" | "gaussian" | "mitchellcubic" => method,
        _ => return Err(format!("tfmill does not resize by {method:?}")),
    };
    let scale = wanted.cast(Type::F32) / plane(x).cast(Type::F32);
    let draft = x.op("tf.ScaleAndTranslate", &[wanted, scale, scale.then("tf.ZerosLike")]);
    Ok(draft.attr("kernel_type", kernel).attr("antialias", antialias).emit_as(ty))
}

/// The height and the width of `x`; and for each, what it would be in the proportions of `size`.
fn proportions<'g>(x: Expr<'g>, [height, width]: [Size<'g>; 2]) -> (Expr<'g>, Expr<'g>) {
    let (own, graph) = ([x.size(1), x.size(2)], x.graph);
    let crossed = graph.sizes(&[own[1], own[0]]) * graph.sizes(&[height, width]);
    (graph.sizes(&own), crossed.floor_div(graph.sizes(&[width, height])))
}

/// The middle of `x`. `size` is a vector of two, which is `known` as far as that goes.
fn middle<'g>(x: Expr<'g>, size: Expr<'g>, known: [i64; 2]) -> Expr<'g> {
    let corner = (plane(x) - size).floor_div(2.0);
    let bounds = [corner.pad(&[(1, 1)], 0.0), size.pad(&[(1, 1)], -1.0)];
    x.op("tf.Slice", &bounds).emit_as(resized_type(x, known))
}

/// The size of the largest part of `x` that has the proportions of `size`.
fn fitting<'g>(x: Expr<'g>, size: [Size<'g>; 2]) -> Expr<'g> {
    let (own, proportional) = proportions(x, size);
    own.min(proportional).max(1.0)
}

/// With the options that the layer and the function of Keras 3 share.
pub fn fit<'g>(call: &Call<'g>, x: Expr<'g>, size: [Size<'g>; 2]) -> Result<Expr<'g>> {
    let fill = x.scalar(call.number("fill_value", 0.0)?);
    if call.text("fill_mode", "constant")? != "constant" {
        return Err(call.unfit("fill_mode"));
    }
    let x =
        match (call.flag("crop_to_aspect_ratio", false)?, call.flag("pad_to_aspect_ratio", false)?)
        {
            (true, _) => middle(x, fitting(x, size), [-1; 2]),
            (_, true) => {
                let (own, proportional) = proportions(x, size);
                let margins = (own.max(proportional) - own).floor_div(2.0).pad(&[(1, 1)], 0.0);
                let margins = x.graph.pack(&[margins, margins], 1);
                x.op("tf.PadV2", &[margins, fill]).emit_as(resized_type(x, [-1; 2]))
            }
            _ => x,
        };
    resize(x, size, call.text("interpolation", "bilinear")?, call.flag("antialias", false)?)
}

/// Integers become floats, as they do in `predict`. Only an eager call of Keras 3 rounds them back.
fn resizing(call: Call) -> Result<Expr> {
    Ok(on_pictures(&call, call.input()?, |x| fit(&call, x, target(&call)?))?.cast(call.float))
}

/// A picture that is too small is cropped to the right proportions, and enlarged.
fn center_crop(call: Call) -> Result<Expr> {
    let size = target(&call)?;
    let (known, wanted) = (size.map(Size::or_open), call.graph.sizes(&size));
    on_pictures(&call, call.input()?, |x| {
        if extent(x, 1) >= known[0] && extent(x, 2) >= known[1] {
            return Ok(middle(x, wanted, known));
        }
        let is_large = proportions(x, size).0.greater_equal(wanted).over("tf.All", &[0], false);
        resize(
            middle(x, is_large.select(wanted, fitting(x, size)), [-1; 2]),
            size,
            "bilinear",
            false,
        )
    })
}

fn random_crop(call: Call) -> Result<Expr> {
    let size = target(&call)?;
    on_pictures(&call, call.input()?, |x| match call.version {
        (2, _) => resize(middle(x, fitting(x, size), [-1; 2]), size, "bilinear", false),
        (3, 8..) => Ok(x),
        _ => Err("tfmill has no formula for it in this version of Keras".into()),
    })
}

/// Stretches each channel over the whole range. A flat one stays as it is.
fn auto_contrast(call: Call) -> Result<Expr> {
    let range =
        |it: &crate::call::Item| it.list()?.iter().map(|it| it.float()).collect::<Option<Vec<_>>>();
    let [least, most] = call.maybe("value_range", range)?.unwrap_or(vec![0.0, 255.0])[..] else {
        return Err(call.unfit("value_range"));
    };
    let x = of_rank(call.input()?, 4)?;
    let (low, high) = (x.over("tf.Min", &[1, 2], true), x.over("tf.Max", &[1, 2], true));
    Ok(high.greater(low).select((x - low) / (high - low) * (most - least) + least, x))
}
