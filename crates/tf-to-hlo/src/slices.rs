//! Taking and replacing parts of tensors.

use tfmill_hlo_passes::build::{HloExpr, axis_of, list, result_shape};
use tfmill_ir::{Type, require};
use tfmill_kernels::strided_slice::{Masks, StridedSlice};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Roll" => roll,
    "tf.Slice" | "tf.XlaDynamicSlice" => slice,
    "tf.Split" | "tf.SplitV" | "tf.Unpack" => split,
    "tf.StridedSlice" => strided_slice,
    "tf.XlaDynamicUpdateSlice" => update,
];

/// One element of a vector, as a scalar.
fn element(vector: Expr, index: i64) -> Option<Expr> {
    Some(vector.part(0, index, index + 1)?.shaped(&[]))
}

fn elements(vector: Expr) -> Option<Vec<Expr>> {
    (0..vector.ty().dim(0)?).map(|index| element(vector, index)).collect()
}

fn slice_at<'g>(x: Expr<'g>, starts: &[Expr], sizes: &[i64]) -> Expr<'g> {
    x.hlo("dynamic_slice", starts).attr("slice_sizes", list(sizes)).emit()
}

fn slice(site: Site) -> Option<Expr> {
    let ([x, begin, _], sizes) = (site.inputs()?, result_shape(site)?);
    require!(x.static_shape()?.len() == sizes.len());
    match begin.as_ints().filter(|_| site.name() == "tf.Slice") {
        Some(starts) => {
            let limits: Vec<i64> =
                starts.iter().zip(sizes).map(|(start, &size)| start.saturating_add(size)).collect();
            Some(x.sliced(&starts, &limits, &vec![1; sizes.len()]))
        }
        None => Some(slice_at(x, &elements(begin)?, sizes)),
    }
}

/// By a computed shift, as a window on two copies.
fn roll<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let [mut x, shifts, axes] = site.inputs().filter(|[_, it, _]| it.as_tensor().is_none())?;
    let shape = x.static_shape().filter(|shape| !shape.contains(&0))?;
    let shifts = if shifts.rank()? == 0 { vec![shifts] } else { elements(shifts)? };
    let axes = axes.as_ints().filter(|axes| axes.len() == shifts.len())?;
    for (axis, shift) in axes.into_iter().zip(shifts) {
        let axis = axis_of(axis, shape.len())?;
        let mut starts = vec![shift.scalar(0.0); shape.len()];
        let size = shift.scalar(shape[axis as usize] as f64);
        let by_size = |value: Expr<'g>, mnemonic| value.hlo(mnemonic, &[size]).emit();
        let shift = by_size(by_size(by_size(shift, "remainder"), "add"), "remainder");
        let twice = crate::layout::join(&[x, x], axis)?;
        starts[axis as usize] = size.hlo("subtract", &[shift]).emit();
        x = slice_at(twice, &starts, shape);
    }
    Some(x)
}

fn update(site: Site) -> Option<Expr> {
    let [x, update, starts] = site.inputs()?;
    Some(
        x.hlo("dynamic_update_slice", &[vec![update], elements(starts)?].concat())
            .emit_as(site.ty()),
    )
}

fn split(site: Site) -> Option<Vec<Expr>> {
    let (x, axis) = match (site.name(), &site.operands()[..]) {
        ("tf.Split", &[axis, x]) | ("tf.SplitV", &[x, _, axis]) => (x, axis.as_int()?),
        (_, &[x]) => (x, site.get("axis")?),
        _ => return None,
    };
    let (axis, mut start) = (axis_of(axis, x.rank()?)?, 0i64);
    let part = |ty: Type| {
        let size = if site.name() == "tf.Unpack" { 1 } else { ty.dim(axis)? };
        start = start.checked_add(size)?;
        Some(x.part(axis, start - size, start)?.shaped(ty.shape().filter(|_| ty.is_static())?))
    };
    site.types().into_iter().map(part).collect()
}

/// The start along an axis may be computed if one element is taken, as in `x[i]`.
fn strided_slice(site: Site) -> Option<Expr> {
    let ([x, begin, end, strides], graph) = (site.inputs()?, site.graph);
    let mask = |name| site.get(name).unwrap_or(0);
    let masks = Masks {
        begin: mask("begin_mask"),
        end: mask("end_mask"),
        ellipsis: mask("ellipsis_mask"),
        new_axis: mask("new_axis_mask"),
        shrink_axis: mask("shrink_axis_mask"),
    };
    let known = |operand: usize, like: Expr| {
        let ir = graph.ir();
        let query = tfmill_ir::Query {
            ir: &ir,
            op: site.op,
            knowledge: &tfmill_tf::partial::LookingBack::default(),
        };
        query
            .partial(operand)
            .or(Some(vec![None; like.ty().dim(0).filter(|&it| it < 64)? as usize]))
    };
    let slice = StridedSlice {
        begin: known(1, begin)?,
        end: known(2, end)?,
        strides: known(3, strides)?,
        masks,
    };
    let shape = x.static_shape()?;
    let resolved = slice.resolve(shape).ok()?;
    let (mut starts, mut limits, mut steps) =
        (vec![0; shape.len()], shape.to_vec(), vec![1; shape.len()]);
    let (mut flipped, mut computed) = (Vec::new(), Vec::new());
    for (axis, it) in resolved.axes.iter().enumerate() {
        match (it.start, it.step, it.len) {
            (_, _, 0) => limits[axis] = 0,
            (Some(first), Some(step), len @ 1..) => {
                let last = first + (len - 1) * step;
                (starts[axis], limits[axis]) = (first.min(last), first.max(last) + 1);
                steps[axis] = step.checked_abs()?;
                flipped.extend((step < 0 && len > 1).then_some(axis as i64));
            }
            _ if it.shrunk => computed.push((axis, it.entry?)),
            _ => return None,
        }
    }
    let mut result = x.sliced(&starts, &limits, &steps).reversed(&flipped);
    if !computed.is_empty() {
        let (mut sizes, mut starts) =
            (result.shape()?.to_vec(), vec![begin.scalar(0.0); shape.len()]);
        for (axis, entry) in computed {
            let index = element(begin, entry as i64)?;
            (starts[axis], sizes[axis]) =
                (index.less(0.0).select(index + shape[axis] as f64, index), 1);
        }
        result = slice_at(result, &starts, &sizes);
    }
    Some(result.shaped(&resolved.shape()))
}
