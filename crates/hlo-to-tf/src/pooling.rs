//! Reductions over windows: pools and running totals.

use crate::convolution::padding_keyword;
use crate::elementwise::binary_name;
use crate::layout::Broadcast;
use crate::reductions::is_neutral;
use crate::site::{combiner, producer, splat};
use crate::slices::{pad_or_crop, spread};
use tfmill_hlo::window::{self, Axis};
use tfmill_ir::{Name, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "divide" => average,
    "reduce_window" => running,
    "reduce_window" => max_pool,
];

pub const COMPLETING: &[Rule] = lowerings![
    "reduce_window" => |site| running(site).or_else(|| max_pool(site)).or_else(|| any_pool(site)),
];

/// No window is spelled out in more slices along one axis.
const MOST_SLICES: i64 = 512;

/// A `reduce_window` of one input, whose initial value changes nothing.
#[derive(Clone)]
struct Pool<'g> {
    input: Expr<'g>,
    neutral: Expr<'g>,
    combiner: Name,
    axes: Vec<Axis>,
}

impl<'g> Pool<'g> {
    fn of(site: Site<'g>) -> Option<Pool<'g>> {
        let ([input, neutral], combiner) = (site.inputs()?, site.read(combiner)?);
        let axes = site.read(window::of_reduction)?;
        require!(is_neutral(combiner, neutral) && input.rank()? == axes.len());
        Some(Pool { input: input.cast(site.ty().element()), neutral, combiner, axes })
    }

    fn volume(&self) -> f64 {
        self.axes.iter().map(|axis| axis.size as f64).product()
    }

    /// The same pool, over an input that has been padded beforehand.
    fn padded(&self) -> Option<Pool<'g>> {
        let gaps: Vec<_> = self.axes.iter().map(|axis| axis.base_dilation - 1).collect();
        let margins: Vec<_> = self.axes.iter().map(|axis| axis.padding).collect();
        let input = pad_or_crop(spread(self.input, &gaps, self.neutral)?, &margins, self.neutral)?;
        let axes = self.axes.iter().map(|&axis| Axis { padding: (0, 0), base_dilation: 1, ..axis });
        Some(Pool { input, axes: axes.collect(), ..*self })
    }

    /// One of `tf`'s pools, which leave padding out of an average. `names` are for two and three axes.
    fn as_op(&self, names: [Name; 2]) -> Option<Expr<'g>> {
        if let [batch, line, features] = self.axes[..] {
            let axes = vec![batch, line, Axis::TRIVIAL, features];
            let pooled = Pool { input: self.input.expand_dims(2), axes, ..*self }.as_op(names)?;
            return Some(pooled.op("tf.Squeeze", &[]).attr("squeeze_dims", vec![2i64]).emit());
        }
        let (axes, rank) = (&self.axes, self.axes.len());
        let name = *names.get(rank.checked_sub(4)?)?;
        require!(self.input.ty().is_float() && axes[0] == Axis::TRIVIAL);
        require!(axes.iter().all(|axis| (axis.dilation, axis.base_dilation) == (1, 1)));
        let format = match (axes[rank - 1] == Axis::TRIVIAL, axes[1] == Axis::TRIVIAL) {
            (true, _) => ["NHWC", "NDHWC"][rank - 4],
            (_, true) => ["NCHW", "NCDHW"][rank - 4],
            _ => return None,
        };
        let list = |field: fn(&Axis) -> i64| axes.iter().map(field).collect::<Vec<_>>();
        let pool = (self.input.op(name, &[]))
            .attr("data_format", format)
            .attr("ksize", list(|axis| axis.size))
            .attr("strides", list(|axis| axis.stride))
            .attr("padding", padding_keyword(axes, self.input.shape()?)?);
        Some(pool.emit())
    }

    /// The sum over each window, padding included, divided by its volume.
    fn mean(&self) -> Option<Expr<'g>> {
        self.padded()?.as_op(AVERAGE)
    }
}

const AVERAGE: [Name; 2] = ["tf.AvgPool", "tf.AvgPool3D"];

/// A sum over windows, divided by their volume or by the same sum over ones.
fn average(site: Site) -> Option<Expr> {
    let [sums, counts] = site.inputs()?;
    let sum_of = |x| Pool::of(producer(x, "reduce_window")?).filter(|pool| pool.combiner == "add");
    let pool = sum_of(sums)?;
    if splat(counts) == Some(pool.volume()) {
        return pool.mean();
    }
    // Flax counts over one image with one feature.
    let source = Broadcast::behind(counts)
        .filter(|it| it.axes.iter().copied().eq(0..pool.axes.len() as i64));
    let ones = sum_of(source.map_or(counts, |it| it.source))?;
    let sizes = pool.input.shape()?.iter().zip(ones.input.shape()?).zip(&pool.axes);
    require!(sizes.into_iter().all(|((a, b), axis)| a == b && *a >= 0 || *axis == Axis::TRIVIAL));
    require!(ones.axes == pool.axes && splat(ones.input) == Some(1.0));
    pool.as_op(AVERAGE)
}

fn max_pool(site: Site) -> Option<Expr> {
    let (pool, names) = (Pool::of(site)?, ["tf.MaxPool", "tf.MaxPool3D"]);
    require!(pool.combiner == "maximum");
    pool.as_op(names).or_else(|| pool.padded()?.as_op(names))
}

/// A window as long as its axis, padded so that it ends or starts at each element in turn.
fn running(site: Site) -> Option<Expr> {
    let Pool { input, combiner, axes, .. } = Pool::of(site)?;
    let moving: Vec<_> = (0..).zip(axes).filter(|entry| entry.1 != Axis::TRIVIAL).collect();
    let [(index, axis)] = moving[..] else { return None };
    let size = input.ty().dim(index)?;
    let reverse = axis.padding.0 == 0;
    let padding = if reverse { (0, size - 1) } else { (size - 1, 0) };
    require!(axis == Axis { size, padding, ..Axis::TRIVIAL });
    let name = match binary_name(combiner, input.element())? {
        "tf.AddV2" => "tf.Cumsum",
        "tf.Mul" => "tf.Cumprod",
        _ => return None,
    };
    Some(input.op(name, &[site.graph.long(index)]).attr("reverse", reverse).emit())
}

/// Combines shifted slices, along one axis after another.
fn any_pool(site: Site) -> Option<Expr> {
    let pool = Pool::of(site)?;
    if let Some(mean) = (pool.combiner == "add").then(|| pool.mean()).flatten() {
        return Some(mean * pool.volume());
    }
    let Pool { mut input, combiner, axes, .. } = pool.padded()?;
    let name = binary_name(combiner, input.element())?;
    for (index, axis) in (0..).zip(axes).filter(|entry| entry.1 != Axis::TRIVIAL) {
        require!(axis.size <= MOST_SLICES);
        let shifted = |step: i64| {
            let after = (axis.size - 1 - step) * axis.dilation;
            input.slice(index, step * axis.dilation, (after > 0).then_some(-after), axis.stride)
        };
        input = (0..axis.size).map(shifted).reduce(|a, b| a.apply(name, &[b]))?;
    }
    Some(input)
}
