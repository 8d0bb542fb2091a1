//! Resampling images. Along each axis, a new pixel is a weighted sum of a few old ones.

use std::f32::consts::PI;

use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::MOST_ENTRIES;
use crate::formula::size_as;

pub static RULES: &[Rule] = formulas![
    "tf.ResizeArea" => area,
    "tf.ResizeBicubic" => bicubic,
    "tf.ScaleAndTranslate" => scale_and_translate,
    "tf.CropAndResize" => crop_and_resize,
];

/// Old pixels with their weights. Those outside the image stand for its edge.
type Taps = Vec<(i64, f32)>;

/// The sizes of one spatial axis.
#[derive(Clone, Copy)]
struct Axis {
    number: usize,
    old: i64,
    new: i64,
}

/// `taps` describes a new pixel along an axis.
fn resample<'g>(op: Site<'g>, taps: &dyn Fn(Axis, f32) -> Taps) -> Option<Expr<'g>> {
    let [images, size, ..] = op.operands()[..] else { return None };
    let (&[_, height, width, _], &[new_height, new_width]) =
        (images.shape()?, &size.as_ints()?[..])
    else {
        return None;
    };
    let axes = [
        Axis { number: 0, old: height, new: new_height },
        Axis { number: 1, old: width, new: new_width },
    ];
    axes.into_iter().try_fold(images.cast(Type::F32), |x, axis| {
        require!(
            axis.old > 0 && axis.new > 0 && axis.old.checked_mul(axis.new)? <= 4 * MOST_ENTRIES
        );
        let mut rows: Vec<Taps> = (0..axis.new).map(|pixel| taps(axis, pixel as f32)).collect();
        let count = rows.iter().map(Vec::len).max()?.max(1);
        rows.iter_mut().for_each(|row| row.resize(count, (row.last().map_or(0, |tap| tap.0), 0.0)));
        let (sources, weights) = rows
            .concat()
            .into_iter()
            .map(|(source, weight)| (source.clamp(0, axis.old - 1) as i32, weight))
            .unzip();
        let shape = [rows.len(), count, 1, 1];
        let sources = op.graph.constant(Tensor::from_vec::<i32>(&shape[..2], sources));
        let weights =
            op.graph.constant(Tensor::from_vec::<f32>(&shape[..4 - axis.number], weights));
        let at = axis.number as i64 + 1;
        Some((x.gather(sources, at) * weights).sum(at + 1))
    })
}

/// Old pixels per new one.
fn spacing(op: Site, axis: Axis) -> f32 {
    let skipped = i64::from(op.flag("align_corners") && axis.new > 1);
    (axis.old - skipped) as f32 / (axis.new - skipped) as f32
}

fn normalized(taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|tap| tap.1).sum();
    let divisor = if total.abs() >= 1000.0 * f32::MIN_POSITIVE { total } else { 1.0 };
    taps.into_iter().map(|(source, weight)| (source, weight / divisor)).collect()
}

fn area(op: Site) -> Option<Expr> {
    require!(
        !op.flag("align_corners")
            || op.operands().first()?.shape()?.get(1..3)?.iter().all(|&size| size > 1)
    );
    resample(op, &|axis, pixel| {
        let spacing = spacing(op, axis);
        let (start, end) = (pixel * spacing, (pixel + 1.0) * spacing);
        let overlap = |source: i64| end.min(source as f32 + 1.0) - start.max(source as f32);
        (start.floor() as i64..end.ceil() as i64)
            .map(|source| (source, overlap(source) / spacing))
            .collect()
    })
}

/// The cubic convolution kernel with the slope `a` at distance one.
fn cubic(a: f32, x: f32) -> f32 {
    match x {
        ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        ..2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

fn bicubic(op: Site) -> Option<Expr> {
    let centered = op.flag("half_pixel_centers");
    resample(op, &|axis, pixel| {
        let place = if centered {
            (pixel + 0.5) * spacing(op, axis) - 0.5
        } else {
            pixel * spacing(op, axis)
        };
        // TensorFlow looks its weights up in a table of 1024 steps.
        let fraction = ((place - place.floor()) * 1024.0).round_ties_even() / 1024.0;
        let slope = if centered { -0.5 } else { -0.75 };
        let taps = (-1..3).map(|step| {
            (place.floor() as i64 + step, cubic(slope, (step as f32 - fraction).abs()))
        });
        if centered {
            normalized(taps.filter(|tap| (0..axis.old).contains(&tap.0)).collect())
        } else {
            taps.collect()
        }
    })
}

fn lanczos(radius: f32, x: f32) -> f32 {
    match x {
        ..=1e-3 => 1.0,
        _ if x > radius => 0.0,
        _ => radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x),
    }
}

fn mitchell(x: f32) -> f32 {
    match x {
        ..1.0 => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
        ..2.0 => ((-7.0 / 18.0 * x + 2.0) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
        _ => 0.0,
    }
}

/// The weight at a distance.
type Kernel = fn(f32) -> f32;

/// A kernel with its radius.
fn kernel(name: &str) -> Option<(Kernel, f32)> {
    Some(match name {
        "lanczos1" => (|x| lanczos(1.0, x), 1.0),
        "lanczos3" => (|x| lanczos(3.0, x), 3.0),
        "lanczos5" => (|x| lanczos(5.0, x), 5.0),
        "gaussian" => (|x| if x < 1.5 { (-2.0 * x * x).exp() } else { 0.0 }, 1.5),
        "box" => (|x| if x == 0.5 { 0.5 } else { f32::from(u8::from(x < 0.5)) }, 1.0),
        "triangle" => (|x| (1.0 - x).max(0.0), 1.0),
        "keyscubic" => (|x| cubic(-0.5, x), 2.0),
        "mitchellcubic" => (mitchell, 2.0),
        _ => return None,
    })
}

fn scale_and_translate(op: Site) -> Option<Expr> {
    let [_, _, scales, shifts] = op.inputs()?;
    let pair =
        |x: Expr| <[f32; 2]>::try_from(x.as_tensor().filter(|it| it.len() == 2)?.to_vec()).ok();
    let (scales, shifts) =
        (pair(scales).filter(|scales| scales.iter().all(|&scale| scale > 0.0))?, pair(shifts)?);
    let (kernel, radius) = kernel(&op.get::<String>("kernel_type")?.to_lowercase())?;
    resample(op, &|axis, pixel| {
        let spacing = scales[axis.number].recip();
        let center = (pixel + 0.5) * spacing - spacing * shifts[axis.number];
        if !(0.0..=axis.old as f32).contains(&center) {
            return Vec::new();
        }
        let stretch = if op.flag("antialias") { spacing.max(1.0) } else { 1.0 };
        let bounds =
            [(center - radius * stretch - 0.5).ceil(), (center + radius * stretch - 0.5).floor()];
        let [first, last] = bounds.map(|bound| (bound as i64).clamp(0, axis.old - 1));
        let weight = |source: i64| kernel(((source as f32 + 0.5 - center) * stretch.recip()).abs());
        normalized((first..=last).map(|source| (source, weight(source))).collect())
    })
}

/// Gathers the neighbours of each sample from the flattened images.
fn crop_and_resize<'g>(op: Site<'g>) -> Option<Expr<'g>> {
    let ([images, boxes, image_numbers, size], graph) = (op.inputs()?, op.graph);
    let ([_, height, width, channels], &[rows, columns]) =
        (<[Size; 4]>::try_from(images.sizes()?).ok()?, &size.as_ints()?[..])
    else {
        return None;
    };
    require!(rows > 0 && columns > 0);
    // Along one axis, each box's samples: whether they are inside, and where.
    let samples = |edge: i64, size: Size<'g>, count: i64, shape: [i64; 3]| {
        let last = size_as(boxes, size, Type::F32) - 1.0;
        let [start, end] =
            [edge, edge + 2].map(|column| boxes.slice(1, column, Some(column + 1), 1));
        let places = match count {
            1 => (start + end) * 0.5 * last,
            _ => {
                start * last
                    + graph.iota(Size::Known(count)).cast(Type::F32)
                        * ((end - start) * last / (count - 1) as f64)
            }
        };
        let places = places.reshape(&shape);
        (places.greater_equal(0.0) & places.less_equal(last), places.min(last).max(0.0))
    };
    let ((y_inside, y), (x_inside, x)) =
        (samples(0, height, rows, [-1, rows, 1]), samples(1, width, columns, [-1, 1, columns]));
    let pixels = images.reshape_to(&[Size::Known(-1), channels]);
    let first_row = (image_numbers * graph.size(height)).reshape(&[-1, 1, 1]);
    let at = |y, x| {
        pixels
            .gather(
                (first_row + Expr::cast(y, Type::I32)) * graph.size(width)
                    + Expr::cast(x, Type::I32),
                0,
            )
            .cast(Type::F32)
    };
    let sampled = if op.says("method", "nearest") {
        at((y + 0.5).floor(), (x + 0.5).floor())
    } else {
        let (left, right, top) = (x.floor(), x.ceil(), y.floor());
        let [upper, lower] =
            [top, y.ceil()].map(|row| blend(at(row, left), at(row, right), x - left));
        blend(upper, lower, y - top)
    };
    Some(
        (y_inside & x_inside)
            .expand_dims(-1)
            .select(sampled, sampled.scalar(op.get("extrapolation_value")?)),
    )
}

fn blend<'g>(from: Expr<'g>, to: Expr<'g>, fraction: Expr<'g>) -> Expr<'g> {
    from + (to - from) * fraction.expand_dims(-1)
}
