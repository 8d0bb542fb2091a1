//! Colour spaces and adjustments.

use tfmill_ir::{Tensor, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.RGBToHSV" => rgb_to_hsv,
    "tf.HSVToRGB" => hsv_to_rgb,
    "tf.AdjustHue" => adjust_hue,
    "tf.AdjustSaturation" => adjust_saturation,
    "tf.AdjustContrastv2" => adjust_contrast,
];

/// The three channels, each still with its axis.
fn channels(image: Expr) -> Option<[Expr; 3]> {
    require!(image.ty().is_float());
    image.split(image.rank()?.checked_sub(1)? as i64, 3).try_into().ok()
}

/// The hue in turns, the spread of the channels, and the greatest of them.
fn hue_chroma_value(rgb: Expr) -> Option<[Expr; 3]> {
    let [red, green, blue] = channels(rgb)?;
    let value = red.max(green).max(blue);
    let chroma = value - red.min(green).min(blue);
    let unless_red =
        green.equal(value).select((blue - red) / chroma + 2.0, (red - green) / chroma + 4.0);
    let sixths = red.equal(value).select((green - blue) / chroma, unless_red);
    let hue = chroma.greater(0.0).select(sixths / 6.0, rgb.scalar(0.0));
    Some([hue.less(0.0).select(hue + 1.0, hue), chroma, value])
}

/// Each channel is a trapezoid over the hue, between the value and the value less the chroma.
fn to_rgb<'g>([hue, chroma, value]: [Expr<'g>; 3]) -> Expr<'g> {
    let constant =
        |rgb: [f32; 3]| hue.graph.constant(Tensor::vector(rgb.to_vec())).cast(hue.element());
    let ramps = (hue * 6.0 - constant([3.0, 2.0, 4.0])).abs() * constant([1.0, -1.0, -1.0])
        + constant([-2.0, 1.0, 1.0]);
    value + ramps.min(0.0).max(-1.0) * chroma
}

fn saturation<'g>(chroma: Expr<'g>, value: Expr<'g>) -> Expr<'g> {
    value.greater(0.0).select(chroma / value, value.scalar(0.0))
}

fn rgb_to_hsv(op: Site) -> Option<Expr> {
    let [hue, chroma, value] = hue_chroma_value(op.inputs::<1>()?[0])?;
    Some(op.graph.concat(&[hue, saturation(chroma, value), value], op.graph.int(-1)))
}

fn hsv_to_rgb(op: Site) -> Option<Expr> {
    let [hue, saturation, value] = channels(op.inputs::<1>()?[0])?;
    Some(to_rgb([hue, saturation * value, value]))
}

fn adjust_hue(op: Site) -> Option<Expr> {
    let [rgb, turns] = op.inputs()?;
    let [hue, chroma, value] = hue_chroma_value(rgb)?;
    Some(to_rgb([(hue + turns.cast(rgb.element())).floor_mod(1.0), chroma, value]))
}

fn adjust_saturation(op: Site) -> Option<Expr> {
    let [rgb, factor] = op.inputs()?;
    let [hue, chroma, value] = hue_chroma_value(rgb)?;
    let saturation = (saturation(chroma, value) * factor.cast(rgb.element())).max(0.0).min(1.0);
    Some(to_rgb([hue, saturation * value, value]))
}

fn adjust_contrast(op: Site) -> Option<Expr> {
    let [images, factor] = op.inputs()?;
    let mean = images.reduce("tf.Mean", op.graph.ints(&[-3, -2]), true);
    Some((images - mean) * factor.cast(images.element()) + mean)
}
