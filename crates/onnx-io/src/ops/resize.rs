//! `Resize`. Along each axis, a new element is a weighted sum of a few old ones. Where LiteRT's two
//! kernels take just the same ones, they are used; otherwise the elements are gathered.

use super::prelude::*;
use super::sampling::cubic;

pub static OPS: &[Op] = rows![
    "Resize" => resize,
    "Upsample" => resize,
];

const TRANSFORMS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
const ROUNDINGS: &[&str] = &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];

#[derive(Clone, Copy)]
struct Method {
    mode: &'static str,
    /// From a new element's position to that in the input.
    transform: &'static str,
    rounding: &'static str,
    antialiases: bool,
}

/// An axis that is resized.
#[derive(Clone, Copy)]
struct Axis<'g> {
    number: i64,
    old: Size<'g>,
    new: Size<'g>,
    /// A float scalar.
    scale: Expr<'g>,
    known_scale: Option<f32>,
    /// Whether the scale is the ratio of the two sizes, which is all that a kernel knows.
    is_ratio: bool,
    /// The start and the end of the part to resize, as shares of the axis.
    region: Option<[Expr<'g>; 2]>,
}

fn resize<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let is_old = node.opset < 11;
    let method = Method {
        mode: match node.choice("mode", &["nearest", "linear", "bilinear", "cubic"])? {
            "bilinear" => "linear",
            mode => mode,
        },
        transform: if is_old {
            "asymmetric"
        } else {
            node.choice("coordinate_transformation_mode", TRANSFORMS)?
        },
        rounding: if is_old { "floor" } else { node.choice("nearest_mode", ROUNDINGS)? },
        antialiases: node.flag("antialias")?,
    };
    let input = node.input(0)?;
    let axes = axes(node, input, method)?;
    if let Some(resized) = by_kernel(input, &axes, method) {
        return Ok(resized);
    }
    let is_exact = method.mode == "nearest" || input.ty().is_float();
    let mut x = if is_exact { input } else { input.floats() };
    for axis in &axes {
        x = along(node, x, axis, method)?;
    }
    // Last, so that the filler is not mixed into its neighbours.
    for axis in axes.iter().filter(|axis| axis.region.is_some()) {
        let (places, last) = (places(axis, method), node.graph.float_size(axis.old.plus(-1)));
        let is_inside = (places.greater_equal(0.0) & places.less_equal(last))
            .trailed(x.ranked()? - 1 - axis.number);
        x = x.only_if(is_inside, node.or("extrapolation_value", 0.0)?);
    }
    Ok(x.cast(input.element()))
}

/// The axes that change.
fn axes<'g>(node: &Node<'g>, x: Expr<'g>, method: Method) -> Result<Vec<Axis<'g>>> {
    let graph = node.graph;
    let numbers = x.axes(&node.or("axes", Vec::from_iter(0..x.ranked()?))?)?;
    let given = |position| node.optional(position).map(|it| it.filter(|it| !it.is_void()));
    let stated = node.get::<Vec<f64>>("scales")?.map(|scales| graph.floats(&scales));
    let count = numbers.len() as i64;
    let mut axes: Vec<Axis> =
        match (given(if node.opset < 11 { 1 } else { 2 })?.or(stated), given(3)?) {
            (_, Some(sizes)) => {
                let sizes = node.sizes(sizes.shaped(&[count])?, 0)?;
                let axes =
                    numbers.iter().zip(sizes).map(|(&number, new)| Axis::to_size(x, number, new));
                keep_aspect(node, x, axes.collect())?
            }
            (Some(scales), None) => {
                let known = known_scales(scales.shaped(&[count])?);
                let scale = |at: usize| {
                    known.get(at).copied().flatten().ok_or_else(|| scales.at(0, at as i64))
                };
                let axes = numbers
                    .iter()
                    .enumerate()
                    .map(|(at, &it)| Axis::by_scale(x, it, scale(at), 0.0));
                axes.collect::<Result<_>>()?
            }
            (None, None) => bail!("it has neither scales nor sizes"),
        };
    if method.transform == "tf_crop_and_resize" {
        let region = node.input(1)?.shaped(&[2 * count])?;
        let known = region.as_numbers().unwrap_or_default();
        for (axis, at) in axes.iter_mut().zip(0..) {
            let is_whole =
                [at, count + at].map(|at| known.get(at as usize)) == [Some(&0.0), Some(&1.0)];
            axis.region = (!is_whole).then(|| [at, count + at].map(|at| region.floats().at(0, at)));
        }
    }
    axes.retain(|axis| axis.known_scale != Some(1.0) || axis.region.is_some());
    Ok(axes)
}

/// Exporters join the constant scales of the batch and the channels to computed ones.
fn known_scales(scales: Expr) -> Vec<Option<f32>> {
    let of_part = |part: Expr| match part.as_tensor() {
        Some(tensor) => Some(tensor.to_vec::<f32>().into_iter().map(Some).collect()),
        None => Some(vec![None; usize::try_from(part.ty().dim(0)?).ok()?]),
    };
    let mut parts =
        scales.defined_by("tf.ConcatV2").map_or(vec![scales, scales], |it| it.operands());
    parts.pop();
    parts.into_iter().map(of_part).collect::<Option<Vec<Vec<_>>>>().unwrap_or_default().concat()
}

impl<'g> Axis<'g> {
    fn to_size(x: Expr<'g>, number: i64, new: Size<'g>) -> Self {
        let (graph, old) = (x.graph, x.size(number));
        let known_scale = match (old, new) {
            (Known(old), Known(new)) => Some(new as f32 / old as f32),
            (_, Computed(new)) if new.is_size_of(x, number) => Some(1.0),
            _ => None,
        };
        let scale = graph.float_size(new) / graph.float_size(old);
        Axis { number, old, new, scale, known_scale, is_ratio: true, region: None }
    }

    /// The scale is a number or else a scalar. The size is rounded down after `half` is added.
    fn by_scale(x: Expr<'g>, number: i64, scale: Result<f32, Expr<'g>>, half: f32) -> Result<Self> {
        let (graph, old, known_scale) = (x.graph, x.size(number), scale.ok());
        ensure!(known_scale.is_none_or(|it| it > 0.0 && it < 1e6), "a scale is not a fit number");
        let scale = scale.map_or_else(|scalar| scalar, |number| graph.float(number.into()));
        let (new, is_ratio) = match (old, known_scale) {
            (_, Some(scale)) if scale.fract() == 0.0 => (old.times(scale as i64), true),
            (Known(old), Some(scale)) => {
                let exact = old as f32 * scale;
                (Known((exact + half) as i64), exact.fract() == 0.0)
            }
            _ => {
                (Computed((graph.float_size(old) * scale + f64::from(half)).cast(Type::I32)), false)
            }
        };
        ensure!(new.or_open() <= i32::MAX.into(), "its result is too large");
        Ok(Axis { number, old, new, scale, known_scale, is_ratio, region: None })
    }
}

/// Gives all axes the least or the greatest of their scales, if the node asks for that.
fn keep_aspect<'g>(node: &Node<'g>, x: Expr<'g>, axes: Vec<Axis<'g>>) -> Result<Vec<Axis<'g>>> {
    let (pick, op): (fn(f32, f32) -> f32, _) =
        match node.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])? {
            "not_larger" => (f32::min, "tf.Minimum"),
            "not_smaller" => (f32::max, "tf.Maximum"),
            _ => return Ok(axes),
        };
    let known =
        axes.iter().map(|axis| axis.known_scale).reduce(|a, b| Some(pick(a?, b?))).flatten();
    let Some(scale) = axes.iter().map(|axis| axis.scale).reduce(|a, b| a.apply(op, &[b])) else {
        return Ok(axes);
    };
    axes.iter().map(|axis| Axis::by_scale(x, axis.number, known.ok_or(scale), 0.5)).collect()
}

fn by_kernel<'g>(x: Expr<'g>, axes: &[Axis<'g>], method: Method) -> Option<Expr<'g>> {
    let rank = x.rank().filter(|rank| (3..=4).contains(rank) && x.ty().is_float())?;
    let fits = |axis: &Axis| axis.number >= 2 && axis.is_ratio && axis.region.is_none();
    tfmill_ir::require!(!axes.is_empty() && axes.iter().all(fits) && !x.is_void());
    let all = |holds: &dyn Fn(&Axis) -> bool| axes.iter().all(holds);
    let (name, aligns, centers) = match (method.mode, method.transform) {
        ("nearest", _) if all(&|axis| only_repeats(axis, method)) => {
            ("tf.ResizeNearestNeighbor", false, true)
        }
        ("linear", _) if method.antialiases && !all(&|it| it.known_scale >= Some(1.0)) => {
            return None;
        }
        ("linear", "half_pixel" | "half_pixel_symmetric") => ("tf.ResizeBilinear", false, true),
        ("linear", "pytorch_half_pixel")
            if all(&|it| it.new.or_open() > 1 || it.known_scale >= Some(1.0)) =>
        {
            ("tf.ResizeBilinear", false, true)
        }
        ("linear", "align_corners") => ("tf.ResizeBilinear", true, false),
        ("linear", "asymmetric") => ("tf.ResizeBilinear", false, false),
        _ => return None,
    };
    let new = |number| {
        axes.iter().find(|it| it.number == number).map_or_else(|| x.size(number), |it| it.new)
    };
    let (image, sizes) = match rank {
        3 => (x.channels_last().expand_dims(1), [Known(1), new(2)]),
        _ => (x.channels_last(), [new(2), new(3)]),
    };
    let op = image.op(name, &[x.graph.sizes(&sizes)]).attr("align_corners", aligns);
    let resized = op.attr("half_pixel_centers", centers).emit().cast(x.element());
    Some(if rank == 3 { resized.squeeze(&[1]) } else { resized }.channels_first())
}

/// Whether taking the nearest gives each element a whole number of times. A kernel that samples at
/// the centres of pixels then does too, however it rounds.
fn only_repeats(axis: &Axis, method: Method) -> bool {
    let is_centered =
        method.transform.contains("half_pixel") && !method.transform.starts_with("tf");
    let is_floored = matches!(method.transform, "asymmetric" | "tf_half_pixel_for_nn");
    axis.known_scale.is_some_and(|scale| scale >= 1.0 && scale.fract() == 0.0)
        && if method.rounding.starts_with("round") {
            is_centered
        } else {
            is_floored && method.rounding == "floor"
        }
}

/// Where in the input each new element lies.
fn places<'g>(axis: &Axis<'g>, method: Method) -> Expr<'g> {
    let (graph, scale) = (axis.scale.graph, axis.scale);
    let (at, old, new) =
        (graph.float_iota(axis.new), graph.float_size(axis.old), graph.float_size(axis.new));
    let (centered, gaps) = (|| (at + 0.5) / scale - 0.5, || (new - 1.0).max(1.0));
    match (method.transform, axis.region) {
        (_, Some([start, end])) => {
            let spread = start * (old - 1.0) + at * (end - start) * (old - 1.0) / gaps();
            new.greater(1.0).select(spread, (start + end) * 0.5 * (old - 1.0))
        }
        ("tf_crop_and_resize", _) => {
            new.greater(1.0).select(at * (old - 1.0) / gaps(), (old - 1.0) * 0.5)
        }
        ("align_corners", _) => at * (old - 1.0) / gaps(),
        ("asymmetric", _) => at / scale,
        ("tf_half_pixel_for_nn", _) => (at + 0.5) / scale,
        ("pytorch_half_pixel", _) => centered().only_if(new.greater(1.0), 0.0),
        ("half_pixel_symmetric", _) => centered() + old * 0.5 * (1.0 - new / (scale * old)),
        _ => centered(),
    }
}

fn along<'g>(node: &Node<'g>, x: Expr<'g>, axis: &Axis<'g>, method: Method) -> Result<Expr<'g>> {
    let (graph, places) = (node.graph, places(axis, method));
    if method.mode == "nearest" {
        let shrinks = node.opset < 11 && axis.known_scale.is_some_and(|scale| scale < 1.0);
        let nearest = match method.rounding {
            "round_prefer_floor" => (places - 0.5).ceil(),
            "round_prefer_ceil" => (places + 0.5).floor(),
            "floor" if !shrinks => places.floor(),
            _ => places.ceil(),
        };
        return Ok(x.gather_within(nearest.cast(Type::I32), axis.number));
    }
    // Against aliasing, the filter is stretched by as much as the axis shrinks.
    let squeeze = match axis.known_scale {
        _ if !method.antialiases => 1.0,
        Some(scale) if scale > 1e-4 => f64::from(scale.min(1.0)),
        _ => bail!("its filter depends on an open size; --input-shape pins such sizes"),
    };
    let reach = (if method.mode == "cubic" { 2.0 } else { 1.0 } / squeeze).ceil();
    let steps = graph.float_iota(Known(2 * reach as i64)) + (1.0 - reach);
    let sources = places.floor().expand_dims(1) + steps;
    let distances = (sources - places.expand_dims(1)).abs().times(squeeze);
    let mut weights = match method.mode {
        "cubic" => cubic(distances, node.or("cubic_coeff_a", -0.75)?),
        _ => (1.0 - distances).max(0.0),
    };
    let excludes = node.flag("exclude_outside")?;
    if excludes {
        weights = weights
            .only_if(sources.greater_equal(0.0) & sources.less(graph.float_size(axis.old)), 0.0);
    }
    if excludes || squeeze < 1.0 {
        weights = weights / weights.over("tf.Sum", &[1]);
    }
    let weights = weights.cast(x.element()).trailed(x.ranked()? - 1 - axis.number);
    Ok((x.gather_within(sources.cast(Type::I32), axis.number) * weights).sum(axis.number + 1))
}
