//! Builtins that compute something else than the op of the same name, or fail where it does not.

use crate::prepare::slices;
use tfmill_ir::{Type, require};
use tfmill_kernels::{generate, shape};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::formulas;
use tfmill_tf_passes::decompose::sorted_segments;

pub(super) static RULES: &[Rule] = formulas![
    "tf.AddN" => add_one_by_one,
    "tf.FloorDiv" => floor_of_quotient,
    "tf.MatMul" | "tf.BatchMatMul" | "tf.BatchMatMulV2" | "tf.BatchMatMulV3" => empty_product,
    "tf.Max" | "tf.Min" => extreme_of_short_integers,
    "tf.Range" => range_by_product,
    "tf.ReverseV2" => reverse_axis_by_axis,
    "tf.SegmentSum" => segments_with_gaps,
    "tf.StridedSlice" => slices::add_axes_afterwards,
    // Kernels cut these operands to 32 bits.
    "tf.StridedSlice" => |site| saturate(site, &[1, 2, 3]),
    "tf.OneHot" => |site| saturate(site, &[0]),
    "tf.ScatterNd" => |site| saturate(site, &[0, 2]),
    "tf.UnsortedSegmentMax" | "tf.UnsortedSegmentMin" | "tf.UnsortedSegmentProd"
        | "tf.UnsortedSegmentSum" => |site| saturate(site, &[1]),
    "tf.UnsortedSegmentMax" | "tf.UnsortedSegmentMin" | "tf.UnsortedSegmentProd"
        | "tf.UnsortedSegmentSum" => single_segment_id,
    "tf.Pad" | "tf.PadV2" => short_paddings,
];

/// The op again, with `i32` indices at these positions.
fn with_indices<'g>(site: Site<'g>, positions: &[usize]) -> Option<Expr<'g>> {
    let mut operands = site.operands();
    for &position in positions {
        operands[position] = operands.get(position)?.to_index();
    }
    Some(site.redo(site.name(), &operands).emit_as(site.ty()))
}

fn saturate<'g>(site: Site<'g>, positions: &[usize]) -> Option<Expr<'g>> {
    let operands = site.operands();
    require!(positions.iter().filter_map(|&at| operands.get(at)).any(|it| !it.fits_index()));
    with_indices(site, positions)
}

/// Older kernels fail on an id that is a scalar.
fn single_segment_id(site: Site) -> Option<Expr> {
    let [x, id, count] = site.inputs()?;
    require!(id.rank() == Some(0));
    Some(site.redo(site.name(), &[x.expand_dims(0), id.expand_dims(0), count]).emit_as(site.ty()))
}

/// Older kernels read 64-bit amounts as if they had 32.
fn short_paddings(site: Site) -> Option<Expr> {
    require!(site.operands().get(1)?.element() == Type::I64);
    with_indices(site, &[1])
}

/// The kernel turns an infinite sum into the largest number, and XNNPACK does not take it over.
fn add_one_by_one(site: Site) -> Option<Expr> {
    require!(site.ty().element() == Type::F32);
    site.operands().into_iter().reduce(|sum, term| sum + term)
}

/// The kernel divides in float64, where 1 // 0.1 is 9 and not 10, and fails on a zero.
fn floor_of_quotient(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs().filter(|_| site.ty().is_float())?;
    Some((a / b).floor())
}

/// XNNPACK fails on a sum of no terms.
fn empty_product(site: Site) -> Option<Expr> {
    require!(site.operands().iter().any(|operand| operand.ty().num_elements() == Some(0)));
    let zeros = generate::zeros(site.ty().dtype()?, &site.ty().static_shape()?);
    Some(site.graph.constant(zeros.ok()?))
}

/// The extreme of no numbers is the end of their type's range, which widening would move.
fn extreme_of_short_integers(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    require!([Type::I8, Type::I16].contains(&x.element()) && x.ty().num_elements() < Some(1));
    let end = f64::from(1 << (8 * x.ty().dtype()?.size() - 1));
    let wide = site.redo(site.name(), &[x.cast(Type::I32), axes]).emit();
    Some(wide.max(-end).min(end - 1.0).cast(x.element()))
}

/// The kernel adds the step again and again, so that its roundings pile up, unless it counts.
fn range_by_product(site: Site) -> Option<Expr> {
    let [start, limit, step] = site.inputs().filter(|_| site.ty().element() == Type::F32)?;
    require!(start.as_splat() != Some(0.0) || step.as_splat() != Some(1.0));
    let count = ((limit - start) / step).ceil().cast(Type::I32);
    Some(site.graph.iota(Size::Computed(count)).cast(Type::F32) * step + start)
}

/// Older kernels reverse only the first of the axes, and newer ones only a run of neighbours.
fn reverse_axis_by_axis(site: Site) -> Option<Expr> {
    let [x, axes] = site.inputs()?;
    let given = axes.as_ints()?;
    let axes = shape::axes(&given, x.rank()?).ok()?;
    require!(!matches!(given[..], [axis] if axis >= 0));
    Some(
        axes.into_iter()
            .fold(x, |x, axis| x.apply("tf.ReverseV2", &[site.graph.ints(&[axis as i64])])),
    )
}

/// The kernel fails unless the ids start at zero and skip none.
fn segments_with_gaps(site: Site) -> Option<Expr> {
    let is_gapless = |ids: Vec<i64>| {
        ids.first() == Some(&0) && ids.array_windows().all(|&[a, b]| a <= b && a.abs_diff(b) <= 1)
    };
    require!(!site.operands().get(1)?.as_ints().is_some_and(is_gapless));
    sorted_segments(site)
}
