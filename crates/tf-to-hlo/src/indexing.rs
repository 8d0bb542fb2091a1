//! Gathers and scatters.

use tfmill_hlo::dimensions::{Gather, Scatter, others};
use tfmill_hlo_passes::build::{
    DIALECT, HloExpr, axis_of, combining, iota, list, neutral, result_shape, with_body,
};
use tfmill_ir::{Name, Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Bucketize" => bucketize,
    "tf.Gather" | "tf.GatherV2" => gather,
    "tf.GatherNd" => gather_nd,
    "tf.InplaceAdd" | "tf.InplaceSub" | "tf.InplaceUpdate" => scatter_rows,
    "tf.MatrixDiag" | "tf.MatrixSetDiag" => diagonal,
    "tf.OneHot" => one_hot,
    "tf.ReverseSequence" => reverse_sequence,
    "tf.ScatterNd" => scatter_nd,
    "tf.SparseToDense" => sparse_to_dense,
    "tf.TensorScatterAdd" | "tf.TensorScatterMax" | "tf.TensorScatterMin" | "tf.TensorScatterSub"
    | "tf.TensorScatterUpdate" => tensor_scatter,
    "tf.SegmentSum" | "tf.UnsortedSegmentMax" | "tf.UnsortedSegmentMin" | "tf.UnsortedSegmentProd"
    | "tf.UnsortedSegmentSum" => segments,
    "tf.UnravelIndex" => unravel,
    "tf.XlaGather" => xla_gather,
];

fn span(start: usize, end: usize) -> Vec<i64> {
    (start as i64..end as i64).collect()
}

/// Takes one element along the axes that `numbers` drops, and all along the others.
fn gathered<'g>(x: Expr<'g>, indices: Expr, numbers: Gather) -> Option<Expr<'g>> {
    let mut sizes = x.static_shape()?.to_vec();
    for &axis in numbers.collapsed_slice_dims.iter().chain(&numbers.operand_batching_dims) {
        *sizes.get_mut(axis as usize).filter(|size| **size > 0)? = 1;
    }
    Some(
        x.hlo("gather", &[indices])
            .attr(Gather::ATTR, numbers.attr(DIALECT))
            .attr("slice_sizes", list(&sizes))
            .emit(),
    )
}

fn gather(site: Site) -> Option<Expr> {
    let [x, indices, ref axis @ ..] = site.operands()[..] else { return None };
    let (rank, depth) = (x.rank()?, indices.rank()?);
    let axis = axis_of(axis.first().map_or(Some(0), |it| it.as_int())?, rank)? as usize;
    let batch: i64 = site.get("batch_dims").unwrap_or(0);
    let batch = usize::try_from(if batch < 0 { batch + depth as i64 } else { batch }).ok()?;
    require!(batch <= axis.min(depth));
    let after = axis + depth - batch;
    gathered(
        x,
        indices,
        Gather {
            offset_dims: [span(batch, axis), span(after, after + rank - axis - 1)].concat(),
            collapsed_slice_dims: vec![axis as i64],
            operand_batching_dims: span(0, batch),
            start_indices_batching_dims: span(0, batch),
            start_index_map: vec![axis as i64],
            index_vector_dim: depth as i64,
        },
    )
}

fn gather_nd(site: Site) -> Option<Expr> {
    let [x, indices] = site.inputs()?;
    let (depth, batch) = (indices.ty().dim(-1)? as usize, indices.rank()? - 1);
    gathered(
        x,
        indices,
        Gather {
            offset_dims: span(batch, batch + x.rank()?.checked_sub(depth)?),
            collapsed_slice_dims: span(0, depth),
            start_index_map: span(0, depth),
            index_vector_dim: batch as i64,
            ..Gather::default()
        },
    )
}

fn xla_gather(site: Site) -> Option<Expr> {
    let [x, indices, sizes] = site.inputs()?;
    let it: tfmill_tf::xla::GatherDimensions =
        tfmill_tf::xla::dimension_numbers(&site.graph.ir(), site.op)?;
    let numbers = Gather {
        offset_dims: it.offset_dims,
        collapsed_slice_dims: it.collapsed_slice_dims,
        operand_batching_dims: it.operand_batching_dims,
        start_indices_batching_dims: it.start_indices_batching_dims,
        start_index_map: it.start_index_map,
        index_vector_dim: it.index_vector_dim,
    };
    let gather = x.hlo("gather", &[indices]).attr(Gather::ATTR, numbers.attr(DIALECT));
    Some(gather.attr("slice_sizes", list(&sizes.as_ints()?)).emit_as(site.ty()))
}

/// The last axis of `indices` holds coordinates. Without a `combiner`, updates replace.
fn scattered<'g>(
    x: Expr<'g>,
    indices: Expr<'g>,
    updates: Expr<'g>,
    combiner: Option<Name>,
) -> Option<Expr<'g>> {
    let (depth, batch) = (indices.ty().dim(-1)? as usize, indices.rank()? - 1);
    let shape = [&indices.static_shape()?[..batch], x.static_shape()?.get(depth..)?].concat();
    let numbers = Scatter {
        update_window_dims: span(batch, shape.len()),
        inserted_window_dims: span(0, depth),
        scatter_dims_to_operand_dims: span(0, depth),
        index_vector_dim: batch as i64,
        ..Scatter::default()
    };
    let scatter = x
        .hlo("scatter", &[indices, updates.broadcast(&shape)?])
        .attr(Scatter::ATTR, numbers.attr(DIALECT));
    let scatter = match combiner {
        Some(combiner) => combining(scatter, combiner, x.element()),
        None => with_body(scatter, &[x.element(); 2], |args| vec![args[1]]),
    };
    Some(scatter.emit())
}

fn combiner(name: &str) -> Option<Name> {
    let endings = [
        ("Add", "add"),
        ("Sum", "add"),
        ("Sub", "subtract"),
        ("Max", "maximum"),
        ("Min", "minimum"),
        ("Prod", "multiply"),
    ];
    endings.into_iter().find(|entry| name.ends_with(entry.0)).map(|entry| entry.1)
}

fn tensor_scatter(site: Site) -> Option<Expr> {
    let [x, indices, updates] = site.inputs()?;
    scattered(x, indices, updates, combiner(site.name()))
}

/// Rows are counted around.
fn scatter_rows(site: Site) -> Option<Expr> {
    let [x, rows, updates] = site.inputs()?;
    let rows = rows.floor_mod(x.ty().dim(0).filter(|&count| count > 0)? as f64);
    scattered(x, rows.shaped(&[rows.ty().dim(0)?, 1]), updates, combiner(site.name()))
}

fn unravel(site: Site) -> Option<Expr> {
    let [indices, sizes] = site.inputs()?;
    let strides = sizes.op("tf.Cumprod", &[site.graph.int(0)]).attr("exclusive", true);
    let strides = strides.attr("reverse", true).emit();
    let column = [sizes.static_shape()?, &vec![1; indices.rank()?]].concat();
    Some(indices.floor_div(strides.shaped(&column)).floor_mod(sizes.shaped(&column)))
}

fn scatter_nd(site: Site) -> Option<Expr> {
    let [indices, updates, _] = site.inputs()?;
    scattered(updates.scalar(0.0).broadcast(result_shape(site)?)?, indices, updates, Some("add"))
}

fn sparse_to_dense(site: Site) -> Option<Expr> {
    let ([indices, _, values, default], shape) = (site.inputs()?, result_shape(site)?);
    let count = indices.static_shape()?.first().copied().unwrap_or(1);
    scattered(default.broadcast(shape)?, indices.shaped(&[count, shape.len() as i64]), values, None)
}

/// An empty segment holds the greatest or least finite number.
fn segments(site: Site) -> Option<Expr> {
    let [x, ids, ..] = site.operands()[..] else { return None };
    let (combiner, element) = (combiner(site.name())?, x.element());
    let most = [
        (Type::F16, 65504.0),
        (Type::BF16, 3.3895313892515355e38),
        (Type::F32, f32::MAX.into()),
        (Type::F64, f64::MAX),
    ];
    let initial = match (combiner, most.into_iter().find(|entry| entry.0 == element)) {
        ("maximum", Some((_, most))) => x.scalar(-most),
        ("minimum", Some((_, most))) => x.scalar(most),
        _ => neutral(site.graph, combiner, element)?,
    };
    let count = site.ty().dim(0).or_else(|| match site.operand(2) {
        Some(count) => count.as_int(),
        None => ids.as_ints()?.last().map_or(Some(0), |last| last.checked_add(1)),
    });
    let shape = [&[count.filter(|&it| it >= 0)?], x.static_shape()?.get(ids.rank()?..)?].concat();
    let ids = ids.shaped(&[ids.static_shape()?, &[1]].concat());
    scattered(initial.broadcast(&shape)?, ids, x, Some(combiner))
}

fn one_hot(site: Site) -> Option<Expr> {
    let ([indices, _, on, off], shape) = (site.inputs()?, result_shape(site)?);
    let axis = axis_of(site.get("axis")?, shape.len())?;
    let indices = if indices.element() == Type::I64 { indices } else { indices.cast(Type::I32) };
    let positions = iota(site.graph, shape, axis, indices.element());
    let is_hot = indices.spread(&others(shape.len(), &[axis]), shape)?.compare("EQ", positions);
    let values = [on, off].map(|value| {
        value.hlo("broadcast", &[]).attr("broadcast_sizes", list(shape)).emit_as(site.ty())
    });
    Some(is_hot.hlo("select", &values).emit())
}

fn bucketize(site: Site) -> Option<Expr> {
    let ([x], boundaries) = (site.inputs()?, site.get::<Vec<f32>>("boundaries")?);
    let (shape, element) =
        (x.static_shape()?, if x.element() == Type::F32 { Type::F32 } else { Type::F64 });
    let boundaries = site.graph.constant(Tensor::vector(boundaries)).cast(element);
    let is_past = !x.cast(element).shaped(&[shape, &[1]].concat()).less(boundaries);
    is_past.cast(Type::I32).reduced("add", &[shape.len() as i64])
}

fn diagonal(site: Site) -> Option<Expr> {
    let (operands, shape) = (site.operands(), result_shape(site)?);
    let (&values, rank) = (operands.last()?, shape.len() as i64);
    let &[.., rows, columns] = shape else { return None };
    let rest = if operands.len() == 2 { operands[0] } else { values.scalar(0.0) };
    let [row, column] = [rank - 2, rank - 1].map(|axis| iota(site.graph, shape, axis, Type::I32));
    let axes = others(shape.len(), &[if rows <= columns { rank - 1 } else { rank - 2 }]);
    Some(row.compare("EQ", column).select(values.spread(&axes, shape)?, rest))
}

fn reverse_sequence(site: Site) -> Option<Expr> {
    let [x, lengths] = site.inputs()?;
    let sizes = x.static_shape()?;
    let axes = [
        axis_of(site.get("batch_dim")?, sizes.len())?,
        axis_of(site.get("seq_dim")?, sizes.len())?,
    ];
    let order = [axes.to_vec(), others(sizes.len(), &axes)].concat();
    let grid = &shape::transpose(sizes, &order).ok()?[..2];
    let (step, length) =
        (iota(site.graph, grid, 1, lengths.element()), lengths.spread(&[0], grid)?);
    let source = step.less(length).select(length - step - 1.0, step);
    let picked = x
        .permuted(&order)
        .op("tf.GatherV2", &[source, site.graph.int(1)])
        .attr("batch_dims", 1i64)
        .emit();
    Some(picked.permuted(&tfmill_hlo::dimensions::inverse(&order)))
}
