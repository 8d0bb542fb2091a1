//! Reductions over windows that are pools: of one input, by one op.

use crate::elementwise::binary_name;
use crate::layout::Broadcast;
use crate::reductions::is_neutral;
use crate::site::{HloSite, combiner, producer, splat, transposed};
use crate::windows::{MOST_SLICES, padded, running, shifted};
use tfmill_hlo::window::{self, Axis};
use tfmill_hlo_passes::windows::padding_keyword;
use tfmill_ir::{Name, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "divide" => average,
    "reduce_window" => running,
    "reduce_window" => max_pool,
];

pub const LAST_RESORTS: &[Rule] = lowerings!["reduce_window" => any_pool];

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
        let input = padded(self.input, &self.axes, self.neutral)?;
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
    let Some(turned) = producer(sums, "transpose") else { return mean_of(sums, counts) };
    let order = turned.ints("permutation")?;
    let counts = match producer(counts, "transpose") {
        Some(alike) if alike.ints("permutation")? == order => alike.operand(0)?,
        _ => splat(counts).map(|_| counts)?,
    };
    Some(transposed(mean_of(turned.operand(0)?, counts)?, &order))
}

/// What `x` is a broadcast of, with an axis for each of its own. It may have been squeezed.
fn unbroadcast(x: Expr) -> Option<Expr> {
    let Broadcast { source, axes, .. } = Broadcast::behind(x).filter(|it| it.axes.is_sorted())?;
    let Some(squeeze) = producer(source, "reshape") else {
        return (source.rank() == x.rank()).then_some(source);
    };
    let mut shape = vec![1; x.rank()?];
    axes.iter().zip(source.static_shape()?).for_each(|(&axis, &size)| shape[axis as usize] = size);
    squeeze.operand(0).filter(|whole| whole.shape() == Some(&shape))
}

fn mean_of<'g>(sums: Expr<'g>, counts: Expr<'g>) -> Option<Expr<'g>> {
    let sum_of = |x| Pool::of(producer(x, "reduce_window")?).filter(|pool| pool.combiner == "add");
    let pool = sum_of(sums)?;
    if splat(counts) == Some(pool.volume()) {
        return pool.mean();
    }
    // Flax counts over one image with one feature.
    let ones = sum_of(unbroadcast(counts).unwrap_or(counts))?;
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
        input = (0..axis.size)
            .map(|step| shifted(input, index, axis, step))
            .reduce(|a, b| a.apply(name, &[b]))?;
    }
    Some(input)
}
