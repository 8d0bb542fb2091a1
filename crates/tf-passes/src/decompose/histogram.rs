//! `HistogramFixedWidth`. TensorFlow finds a value's bin in float64, where nothing overflows and a
//! value beside an edge stays on its side.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;

use super::segments::occurrences;

pub static RULES: &[Rule] = formulas!["tf.HistogramFixedWidth" => histogram];

/// No more edges are worked out in advance.
const MOST_BINS: i64 = 1 << 16;

fn histogram(op: Site) -> Option<Expr> {
    let [values, range, count] = op.inputs()?;
    let values = values.reshape(&[-1]);
    let bins = match values.ty().is_int() {
        true => integer_bins(values.cast(Type::I64), range.cast(Type::I64), count),
        false => known_bins(values, range, count).unwrap_or_else(|| estimate(values, range, count)),
    };
    Some(occurrences(bins, count).cast(op.ty().element()))
}

/// Right but for rounding, in float32.
fn estimate<'g>(values: Expr<'g>, range: Expr<'g>, count: Expr<'g>) -> Expr<'g> {
    let (low, high) = (range.at(0, 0), range.at(0, 1));
    let share = (values.max(low).min(high) - low).cast(Type::F32) / (high - low).cast(Type::F32);
    (share * count.cast(Type::F32)).cast(Type::I32).min(count - 1.0)
}

/// Finds for each bin the first distance from the low end that TensorFlow puts into it.
fn known_bins<'g>(values: Expr<'g>, range: Expr<'g>, count: Expr<'g>) -> Option<Expr<'g>> {
    let (&[low, high], count) = (&range.as_tensor()?.to_f64s()?[..], count.as_int()?) else {
        return None;
    };
    let step = f64::from((high - low) as f32) / count as f64;
    require!(values.element() == Type::F32 && (1..=MOST_BINS).contains(&count) && step > 0.0);
    let edge = |bin: i64| {
        let near = (bin as f64 * step) as f32;
        let candidates = [near.next_down(), near, near.next_up()];
        candidates.into_iter().find(|&distance| f64::from(distance) / step >= bin as f64)
    };
    let edges: Vec<f32> = (1..count).map(edge).collect::<Option<_>>()?;
    Some((values - low).op("tf.Bucketize", &[]).attr("boundaries", edges).emit())
}

/// The estimate is off by at most one bin, which the exact edges show.
fn integer_bins<'g>(values: Expr<'g>, range: Expr<'g>, count: Expr<'g>) -> Expr<'g> {
    let (low, bins) = (range.at(0, 0), count.cast(Type::I64));
    let width = range.at(0, 1) - low;
    let numbers = count.graph.iota(Size::Computed(count + 1.0)).cast(Type::I64);
    let spare = (numbers * width.floor_mod(bins) + (bins - 1.0)).floor_div(bins);
    let edges = low + numbers * width.floor_div(bins) + spare;
    let bin = estimate(values, range, count);
    let reaches = |edge| values.greater_equal(edges.gather(edge, 0)).cast(Type::I32);
    (bin - 1.0 + reaches(bin) + reaches(bin + 1.0)).max(0.0).min(count - 1.0)
}
