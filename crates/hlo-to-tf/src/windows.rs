//! Reductions over windows with any body, running totals, and the gradients of pools.

use crate::body::{Body, inputs_and_initial};
use crate::elementwise::binary_name;
use crate::pattern::Bindings;
use crate::reductions::is_neutral;
use crate::site::{HloSite, combiner};
use crate::slices::{pad_or_crop, spread};
use tfmill_hlo::attrs::padding;
use tfmill_hlo::window::{self, Axis};
use tfmill_hlo_passes::build::{list, op};
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const COMPLETING: &[Rule] = lowerings![
    "dynamic_reduce_window" => known_window,
    "dynamic_reduce_window" => open_running_sum,
    "reduce_window" => running_by_doubling,
    "select_and_scatter" => select_and_scatter,
];

pub const LAST_RESORTS: &[Rule] = lowerings!["reduce_window" => any_window];

/// No window is spelled out in more slices.
pub const MOST_SLICES: i64 = 512;

/// `x` with `value` in the gaps and the margins that the windows ask for.
pub fn padded<'g>(x: Expr<'g>, axes: &[Axis], value: Expr<'g>) -> Option<Expr<'g>> {
    let gaps: Vec<_> = axes.iter().map(|axis| axis.base_dilation - 1).collect();
    let margins: Vec<_> = axes.iter().map(|axis| axis.padding).collect();
    pad_or_crop(spread(x, &gaps, value)?, &margins, value)
}

/// Of each window along the axis `index` of a padded `x`, the element at `step`.
pub fn shifted(x: Expr, index: i64, axis: Axis, step: i64) -> Expr {
    let after = (axis.size - 1 - step) * axis.dilation;
    x.slice(index, step * axis.dilation, (after > 0).then_some(-after), axis.stride)
}

/// For each place in a window, from the first to the last, what all windows have there.
pub fn taps<'g>(x: Expr<'g>, axes: &[Axis], value: Expr<'g>) -> Option<Vec<Expr<'g>>> {
    let sizes: Vec<i64> = axes.iter().map(|axis| axis.size).collect();
    require!(
        (1..=MOST_SLICES).contains(&tfmill_kernels::shape::product(&sizes))
            && x.rank()? == axes.len()
    );
    let moving = (0..).zip(axes).filter(|(_, axis)| (axis.size, axis.stride) != (1, 1));
    Some(moving.fold(vec![padded(x, axes, value)?], |taps, (index, &axis)| {
        let along = |x| (0..axis.size).map(move |step| shifted(x, index, axis, step));
        taps.into_iter().flat_map(along).collect()
    }))
}

fn any_window(site: Site) -> Option<Vec<Expr>> {
    let ([inputs, initial], axes) = (inputs_and_initial(site)?, site.read(window::of_reduction)?);
    let body = Body::of(site, 2 * inputs.len(), inputs.len())?;
    let taps = inputs.iter().zip(&initial).map(|(&x, &value)| taps(x, &axes, value));
    let taps: Vec<Vec<Expr>> = taps.collect::<Option<_>>()?;
    let at = |place: usize| -> Vec<Expr> { taps.iter().map(|own| own[place]).collect() };
    Some((0..taps[0].len()).fold(initial, |gathered, place| body.combine(&gathered, &at(place))))
}

/// A window as long as its axis, padded so that it ends or starts at each element in turn.
struct Running {
    axis: i64,
    size: i64,
    is_reversed: bool,
}

impl Running {
    fn of(site: Site) -> Option<Running> {
        let axes = site.read(window::of_reduction)?;
        let moving: Vec<_> = (0..).zip(axes).filter(|entry| entry.1 != Axis::TRIVIAL).collect();
        let [(axis, window)] = moving[..] else { return None };
        let (size, is_reversed) = (site.operand(0)?.ty().dim(axis)?, window.padding.0 == 0);
        let padding = if is_reversed { (0, size - 1) } else { (size - 1, 0) };
        (window == Axis { size, padding, ..Axis::TRIVIAL }).then_some(Running {
            axis,
            size,
            is_reversed,
        })
    }
}

/// The `tf` op for running totals of this kind.
fn total_name(site: Site) -> Option<&'static str> {
    let combiner = site.read(combiner).filter(|it| is_neutral(it, site.operands()[1]))?;
    match binary_name(combiner, site.ty().element())? {
        "tf.AddV2" => Some("tf.Cumsum"),
        "tf.Mul" => Some("tf.Cumprod"),
        _ => None,
    }
}

pub fn running(site: Site) -> Option<Expr> {
    let ([x, _], Running { axis, is_reversed, .. }) = (site.inputs()?, Running::of(site)?);
    let total = x.cast(site.ty().element()).op(total_name(site)?, &[site.graph.long(axis)]);
    Some(total.attr("reverse", is_reversed).emit())
}

/// Each round doubles the number of elements that a place has taken in.
fn running_by_doubling<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let ([mut totals, initial], it) = (inputs_and_initial(site)?, Running::of(site)?);
    let body =
        Body::of(site, 2 * totals.len(), totals.len()).filter(|_| total_name(site).is_none())?;
    for reach in (0..31).map(|round| 1 << round).take_while(|&reach| reach < it.size) {
        let mut margins = vec![(0, 0); totals[0].rank()?];
        margins[it.axis as usize] = if it.is_reversed { (-reach, reach) } else { (reach, -reach) };
        let delay =
            |(&x, value): (&Expr<'g>, &Expr<'g>)| pad_or_crop(x, &margins, value.cast(x.element()));
        let delayed: Vec<Expr> = totals.iter().zip(&initial).map(delay).collect::<Option<_>>()?;
        totals = if it.is_reversed {
            body.combine(&totals, &delayed)
        } else {
            body.combine(&delayed, &totals)
        };
    }
    let is_idle = site.read(combiner).is_some_and(|it| is_neutral(it, initial[0]));
    Some(if is_idle { totals } else { body.combine(&initial, &totals) })
}

/// The sizes of a window have turned out to be constants.
fn known_window(site: Site) -> Option<Vec<Expr>> {
    let operands = site.operands();
    let (values, lists) = operands.split_last_chunk::<5>()?;
    let [sizes, strides, bases, dilations, amounts] = lists.map(|it| it.as_ints());
    let margins: Vec<_> = amounts?.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect();
    let rank = values.first()?.rank()?;
    let per_axis = |entries: Option<Vec<i64>>| {
        Some(list(&entries.filter(|it| it.len() == rank && it.iter().all(|&entry| entry > 0))?))
    };
    require!(margins.len() == rank && values.len() == 2 * site.types().len());
    let window = op(site.graph, "reduce_window", values)
        .attr("base_dilations", per_axis(bases)?)
        .attr("padding", padding(&margins))
        .attr("window_dilations", per_axis(dilations)?)
        .attr("window_dimensions", per_axis(sizes)?)
        .attr("window_strides", per_axis(strides)?);
    Some(window.regions_of(site.op).emit_all(&site.types()))
}

/// The scalars that a short list is joined from, in order.
fn entries<'g>(list: Expr<'g>, depth: usize) -> Option<Vec<Expr<'g>>> {
    if let Some(numbers) = list.as_ints() {
        return Some(
            numbers.into_iter().map(|it| list.graph.constant(Tensor::scalar(it))).collect(),
        );
    }
    if list.rank()? == 0 {
        return Some(vec![list]);
    }
    let site = list.producer()?;
    require!(
        site.mnemonic() == "reshape"
            || site.mnemonic() == "concatenate" && site.get("dimension") == Some(0i64)
    );
    let parts = site.operands().into_iter().map(|part| entries(part, depth.checked_sub(1)?));
    Some(parts.collect::<Option<Vec<_>>>()?.concat())
}

/// A cumulative sum along an open axis. Nothing says that the window is as long as the axis, so
/// the totals that have left it are taken off.
fn open_running_sum(site: Site) -> Option<Expr> {
    /// JAX joins the paddings from rows, and those from scalars.
    const DEPTH: usize = 5;
    let [x, _, sizes, strides, bases, dilations, amounts] = site.inputs()?;
    require!(total_name(site)? == "tf.Cumsum");
    let is = |number| move |it: &Expr| it.as_int() == Some(number);
    for steps in [strides, bases, dilations] {
        require!(entries(steps, DEPTH)?.iter().all(is(1)));
    }
    let (sizes, amounts) = (entries(sizes, DEPTH)?, entries(amounts, DEPTH)?);
    require!(sizes.len() == x.rank()? && amounts.len() == 2 * sizes.len());
    let axis = sizes.iter().position(|size| !is(1)(size))?;
    let side = amounts.iter().position(|amount| !is(0)(amount)).filter(|side| side / 2 == axis)?;
    require!(sizes[axis + 1..].iter().all(is(1)) && amounts[side + 1..].iter().all(is(0)));
    let known = Bindings::default().with("size", sizes[axis])?;
    let forms = ["add(size,-1)", "add(convert(size),-1)"];
    require!(forms.iter().any(|form| known.matching(form, amounts[side]).is_some()));

    let (graph, axis, is_reversed) = (site.graph, axis as i64, side % 2 == 1);
    let totals = x.op("tf.Cumsum", &[graph.long(axis)]).attr("reverse", is_reversed).emit();
    let (places, reach) = (graph.iota(x.size(axis)), sizes[axis as usize].cast(Type::I32));
    let behind = if is_reversed { places + reach } else { places - reach };
    // The places beyond either end are a margin of zeros.
    let mut margins = vec![(0, 0); sizes.len()];
    margins[axis as usize] = (1, 1);
    let behind = behind.max(-1.0).min(graph.size(x.size(axis))) + 1.0;
    Some(totals - totals.pad(&margins, 0.0).gather(behind, axis))
}

/// Each window sends its element of `source` to the place that it selects, where they add up.
fn select_and_scatter(site: Site) -> Option<Expr> {
    let ([x, source, initial], graph) = (site.inputs()?, site.graph);
    let (keeps, axes) = (Body::of(site, 2, 1)?, site.read(window::of_reduction)?);
    require!(site.read(combiner)? == "add" && source.element() != Type::BOOL);
    let (sizes, is_padded) = (x.sizes()?, axes.iter().any(|axis| axis.padding != (0, 0)));
    let count = graph.product(&sizes);
    let places = taps(graph.iota(count).reshape_to(&sizes), &axes, graph.int(-1))?;
    let candidates = taps(x, &axes, x.scalar(0.0))?.into_iter().zip(places);
    let (_, chosen) = candidates.reduce(|(best, at), (next, place)| {
        let mut stays = keeps.combine(&[best], &[next])[0];
        if is_padded {
            stays = (stays & at.greater_equal(0.0)) | place.less(0.0);
        }
        (stays.select(best, next), stays.select(at, place))
    })?;
    let operands = [chosen.reshape(&[-1]), graph.size(count)];
    let sums = source.reshape(&[-1]).apply("tf.UnsortedSegmentSum", &operands).reshape_to(&sizes);
    Some(if is_neutral("add", initial) { sums } else { sums + initial })
}
