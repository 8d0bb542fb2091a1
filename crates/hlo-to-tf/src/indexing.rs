//! Gathers and scatters, which both come down to a list of coordinates along some axes.

use crate::body::Body;
use crate::elementwise::binary_name;
use crate::layout::Broadcast;
use crate::site::{
    HloSite, broadcast_to, combiner, known, reshaped, sizes_at, transposed, with_last_axis,
};
use tfmill_hlo::dimensions::{Gather, Scatter, inverse, others, pick};
use tfmill_ir::{Tensor, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf_passes::decompose::scatter_product;

pub const RULES: &[Rule] = lowerings![
    "gather" => |site| gather(site, false),
    "torch_index_select" => index_select,
];

pub const COMPLETING: &[Rule] = lowerings![
    "dynamic_gather" => computed_slice,
    "gather" | "dynamic_gather" => |site| gather(site, true),
    "scatter" => scatter,
];

/// No table of offsets has more entries.
const MOST_OFFSETS: i64 = 1 << 20;

/// Where the windows of a gather or scatter start.
struct Starts<'g> {
    /// Has a last axis with a coordinate for each of `axes`.
    values: Expr<'g>,
    /// Windows are whole along all other axes of the operand.
    axes: Vec<i64>,
    /// The size of the windows along each of `axes`.
    sizes: Vec<i64>,
}

struct Indices<'a, 'g> {
    values: Expr<'g>,
    vector_axis: i64,
    targets: &'a [i64],
    /// The axes of the operand and of the indices that run in step.
    batching: (&'a [i64], &'a [i64]),
}

impl<'g> Starts<'g> {
    /// `window` has a size for every axis of `operand`.
    fn new(operand: Expr<'g>, indices: Indices<'_, 'g>, window: &[i64]) -> Option<Starts<'g>> {
        let Indices { values, vector_axis, targets, batching } = indices;
        let (graph, rank, shape) = (operand.graph, values.rank()?, operand.shape()?);
        let batch_axes = others(rank, &[vector_axis]);
        let element = match values.element() {
            wide if [Type::I64, Type::U32, Type::U64].contains(&wide) => Type::I64,
            _ => Type::I32,
        };
        let values = match values.cast(element) {
            values if batch_axes.len() == rank => with_last_axis(values),
            values => transposed(values, &[&batch_axes[..], &[vector_axis]].concat()),
        };
        let (mut axes, mut columns) = (targets.to_vec(), vec![values]);
        let column = |x: Expr<'g>| {
            let sizes = sizes_at(values, &others(batch_axes.len(), &[]))?;
            Some(broadcast_to(x.cast(element), &[sizes, known(&[1])].concat()))
        };
        for (&axis, own) in batching.0.iter().zip(batching.1) {
            let position = batch_axes.iter().position(|it| it == own)?;
            let counter = graph.iota(values.size(position as i64));
            columns
                .push(column((position..batch_axes.len()).fold(counter, |x, _| x.expand_dims(1)))?);
            axes.push(axis);
        }
        for axis in others(shape.len(), &axes) {
            // Without any coordinate, the first axis stands in.
            if *window.get(axis as usize)? != shape[axis as usize] || axes.is_empty() {
                columns.push(column(graph.int(0))?);
                axes.push(axis);
            }
        }
        columns.retain(|column| column.ty().dim(-1) != Some(0));
        let values = match columns[..] {
            [] => return None,
            [only] => only,
            _ => graph.concat(&columns, graph.int(batch_axes.len() as i64)),
        };
        let sizes = pick(window, &axes).filter(|sizes| sizes.iter().all(|&size| size > 0))?;
        Some(Starts { values, axes, sizes })
    }

    /// The greatest start at which a window lies within `operand`.
    fn last(&self, operand: Expr<'g>) -> Option<Expr<'g>> {
        let graph = operand.graph;
        let room = graph.sizes(&sizes_at(operand, &self.axes)?) - graph.ints(&self.sizes);
        Some(room.cast(self.values.element()))
    }

    /// Those of the axes along which windows have several elements.
    fn wide_axes(&self) -> Vec<i64> {
        self.axes.iter().zip(&self.sizes).filter(|it| *it.1 > 1).map(|it| *it.0).collect()
    }

    /// The coordinates of all elements of the windows at `starts`, which gain the wide axes.
    fn coordinates(&self, starts: Expr<'g>) -> Option<Expr<'g>> {
        let wide = self.sizes.iter().filter(|&&size| size > 1).map(|&size| size as usize);
        let mut shape: Vec<usize> = wide.collect();
        if shape.is_empty() {
            return Some(starts);
        }
        let count = tfmill_kernels::shape::product(&self.sizes);
        require!((0..=MOST_OFFSETS).contains(&count));
        let offset = |element: i64, axis: usize| {
            element / self.sizes[axis + 1..].iter().product::<i64>() % self.sizes[axis]
        };
        let depth = self.sizes.len();
        let offsets =
            (0..count).flat_map(|element| (0..depth).map(move |axis| offset(element, axis)));
        let starts = shape.iter().fold(starts, |x, _| x.expand_dims(-2));
        shape.push(depth);
        let offsets =
            Tensor::from_vec(&shape, offsets.collect()).cast(starts.ty().dtype()?).ok()?;
        Some(starts + starts.graph.constant(offsets))
    }
}

/// One window whose sizes are computed, as in `x[:, 1:]` with open sizes.
fn computed_slice(site: Site) -> Option<Expr> {
    let (it, [operand, starts, sizes]) = (site.read(Gather::of)?, site.inputs()?);
    require!(starts.rank()? == 1 && it.index_vector_dim == 0 && sizes.ty().is_int());
    let [starts, sizes] = [starts, sizes].map(|list| list.cast(Type::I32));
    let start = |axis: i64| match it.start_index_map.iter().position(|&own| own == axis) {
        Some(position) => starts.at(0, position as i64),
        None => site.graph.int(0),
    };
    let starts = site.graph.pack(&(0..operand.rank()? as i64).map(start).collect::<Vec<_>>(), 0);
    let starts = starts.min(operand.measure(Type::I32) - sizes).max(0.0);
    let window = operand.apply("tf.Slice", &[starts, sizes]);
    if it.collapsed_slice_dims.is_empty() {
        return Some(window);
    }
    Some(
        window
            .op("tf.Squeeze", &[])
            .attr("squeeze_dims", it.collapsed_slice_dims)
            .emit_as(site.ty()),
    )
}

/// The operand and the sizes of the window. If those are computed, the operand is cut to them
/// along the axes that no index moves, and the others must be collapsed.
fn windowed<'g>(site: Site<'g>, it: &Gather) -> Option<(Expr<'g>, Vec<i64>)> {
    let (operands, graph) = (site.operands(), site.graph);
    let (operand, shape) = (*operands.first()?, operands.first()?.shape()?);
    if let Some(window) = site.ints("slice_sizes").or_else(|| operands.get(2)?.as_ints()) {
        return (window.len() == shape.len()).then_some((operand, window));
    }
    require!(it.start_index_map.iter().all(|axis| it.collapsed_slice_dims.contains(axis)));
    let is_moved =
        |axis: &i64| it.start_index_map.contains(axis) || it.operand_batching_dims.contains(axis);
    let (axes, sizes) = (others(shape.len(), &[]), operands.get(2)?.cast(Type::I32));
    let moved = graph.constant(Tensor::vector(axes.iter().map(is_moved).collect()));
    let mut window = shape.to_vec();
    let kept =
        others(shape.len(), &[&it.collapsed_slice_dims[..], &it.operand_batching_dims].concat());
    for &axis in &it.collapsed_slice_dims {
        *window.get_mut(axis as usize)? = 1;
    }
    for (axis, size) in kept.into_iter().zip(pick(site.ty().shape()?, &it.offset_dims)?) {
        window[axis as usize] = size;
    }
    let cut: Vec<i64> = axes
        .iter()
        .map(|axis| if is_moved(axis) { shape } else { &window }[*axis as usize])
        .collect();
    let bounds = [graph.ints(&vec![0; shape.len()]), moved.select(graph.int(-1), sizes)];
    let operand = operand.op("tf.Slice", &bounds).emit_as(operand.ty().with_shape(&cut));
    axes.iter().filter(|axis| is_moved(axis)).for_each(|&axis| window[axis as usize] = 1);
    Some((operand, window))
}

/// XLA moves a window that would reach outside back in. Without `clamp`, that is an error.
fn gather(site: Site, clamp: bool) -> Option<Expr> {
    let (it, values) = (site.read(Gather::of)?, *site.operands().get(1)?);
    let (operand, window) = windowed(site, &it)?;
    let batching = (&it.operand_batching_dims[..], &it.start_indices_batching_dims[..]);
    let indices = Indices {
        values,
        vector_axis: it.index_vector_dim,
        targets: &it.start_index_map,
        batching,
    };
    let starts = Starts::new(operand, indices, &window)?;
    let (wide, whole) = (starts.wide_axes(), others(window.len(), &starts.axes));
    let mut first = starts.values;
    if clamp || !wide.is_empty() {
        first = first.max(0.0).min(starts.last(operand)?);
    }
    let source = transposed(operand, &[&starts.axes[..], &whole].concat());
    let picked = source.apply("tf.GatherNd", &[starts.coordinates(first)?]);

    let batch = others(first.rank()? - 1, &[]);
    let inner = inverse(&[wide, whole].concat()).into_iter().map(|axis| axis + batch.len() as i64);
    let picked = transposed(picked, &batch.iter().copied().chain(inner).collect::<Vec<_>>());
    let dropped = [&it.collapsed_slice_dims[..], batching.0].concat();
    let offsets = known(&pick(&window, &others(window.len(), &dropped))?);
    let rank = batch.len() + offsets.len();
    let is_shaped = picked.shape()?.get(batch.len()..) == Some(&crate::site::open(&offsets));
    let picked = if is_shaped {
        picked
    } else {
        reshaped(picked, &[sizes_at(picked, &batch)?, offsets].concat())
    };
    Some(transposed(picked, &inverse(&[others(rank, &it.offset_dims), it.offset_dims].concat())))
}

/// XLA drops a window that would reach outside. Here it lands in a spare row, which is cut off.
fn scatter(site: Site) -> Option<Expr> {
    let (it, graph, [operand, values, updates]) =
        (site.read(Scatter::of)?, site.graph, site.inputs()?);
    let rank = operand.rank()?;
    let spanned = others(rank, &[&it.inserted_window_dims[..], &it.input_batching_dims].concat());
    let mut window = vec![1; rank];
    for (&axis, size) in spanned.iter().zip(pick(updates.shape()?, &it.update_window_dims)?) {
        window[axis as usize] = size;
    }
    require!(!window.contains(&-1));
    let batching = (&it.input_batching_dims[..], &it.scatter_indices_batching_dims[..]);
    let targets = &it.scatter_dims_to_operand_dims;
    let indices = Indices { values, vector_axis: it.index_vector_dim, targets, batching };
    let starts = Starts::new(operand, indices, &window)?;
    let whole = others(rank, &starts.axes);
    let order = [&starts.axes[..], &whole].concat();

    let batch = others(updates.rank()?, &it.update_window_dims);
    let own = |axis: &i64| Some(it.update_window_dims[spanned.iter().position(|it| it == axis)?]);
    let updates = transposed(updates, &[batch, order.iter().filter_map(own).collect()].concat());
    let flat = |tail: &[i64]| [&[-1], tail].concat();
    let updates = updates.reshape(&flat(&pick(&window, &whole)?));

    let (first, depth) = (starts.values, starts.axes.len());
    let fits = first.greater_equal(0.0) & first.less_equal(starts.last(operand)?);
    let mut spare = known(&vec![0; depth]);
    spare[0] = operand.size(starts.axes[0]);
    let fits = fits.reduce("tf.All", graph.ints(&[-1]), true);
    let first = fits.select(first, graph.sizes(&spare).cast(first.element()));
    let coordinates = starts.coordinates(first)?.reshape(&flat(&[depth as i64]));
    let mut margins = vec![(0, 0); rank];
    margins[0] = (0, starts.sizes[0]);
    let roomy = transposed(operand, &order).pad(&margins, 0.0);
    let operands = [roomy, coordinates, updates];
    let result = all_at_once(site, operands).or_else(|| one_by_one(site, operands))?;
    Some(transposed(result.slice(0, 0, Some(-starts.sizes[0]), 1), &inverse(&order)))
}

/// Applies a row of `updates` at each row of `coordinates`, if `tf` has an op for the body.
fn all_at_once<'g>(site: Site<'g>, [x, coordinates, updates]: [Expr<'g>; 3]) -> Option<Expr<'g>> {
    let scatter =
        |name, x: Expr<'g>| x.op(name, &[coordinates, updates.cast(x.element())]).emit_as(x.ty());
    let replaces =
        |ir: &tfmill_ir::Ir, op| Some(ir.yielded(ir.body(op)?) == ir.args(ir.body(op)?).get(1..)?);
    if site.read(replaces)? {
        return Some(scatter("tf.TensorScatterUpdate", x));
    }
    // The kernels for segments take no other integers than `i32`.
    let wide = || match x.ty().is_float() {
        true => Some(x),
        false => {
            (x.element() == Type::I32 || x.ty().dtype()?.size() < 4).then(|| x.cast(Type::I32))
        }
    };
    let result = match binary_name(site.read(combiner)?, x.element())? {
        "tf.AddV2" => scatter("tf.TensorScatterAdd", x),
        "tf.Sub" => scatter("tf.TensorScatterSub", x),
        "tf.Maximum" | "tf.LogicalOr" => scatter("tf.TensorScatterMax", wide()?),
        "tf.Minimum" | "tf.LogicalAnd" => scatter("tf.TensorScatterMin", wide()?),
        "tf.Mul" => {
            wide().and_then(|x| scatter_product([x, coordinates, updates.cast(x.element())]))?
        }
        _ => return None,
    };
    Some(result.cast(x.element()))
}

/// The same for any body, in a loop, since an update may land where an earlier one has.
fn one_by_one<'g>(site: Site<'g>, [x, coordinates, updates]: [Expr<'g>; 3]) -> Option<Expr<'g>> {
    let (body, graph) = (Body::of(site, 2, 1)?, site.graph);
    let (depth, whole) = (coordinates.ty().dim(1)?, updates.shape()?.get(1..)?);
    let (coordinates, count) = (coordinates.cast(Type::I32), graph.size(updates.size(0)));
    let shape = [&vec![1; depth as usize], whole].concat();
    let turn = |state: &[Expr<'g>]| {
        let start = coordinates.gather(state[0], 0).pad(&[(0, whole.len() as i64)], 0.0);
        let old = state[1]
            .op("tf.Slice", &[start, graph.ints(&shape)])
            .emit_as(x.ty().with_shape(&shape));
        let new = body.combine(&[old], &[updates.gather(state[0], 0).reshape(&shape)])[0];
        let next = state[1].op("tf.XlaDynamicUpdateSlice", &[new.cast(x.element()), start]);
        let next = next.emit_as(x.ty());
        vec![state[0] + 1.0, next]
    };
    let types = [Type::tensor(&[], Type::I32), x.ty()];
    let repeat = graph.op("tf.WhileRegion", &[graph.int(0), x]).attr("is_stateless", true);
    let repeat = repeat.region(&types, "tf.Yield", |state| vec![state[0].less(count)]);
    Some(repeat.region(&types, "tf.Yield", turn).emit_all(&types)[1])
}

fn index_select(site: Site) -> Option<Expr> {
    let [operand, indices] = site.inputs()?;
    let gather = operand.op("tf.GatherV2", &[indices, site.graph.long(site.get("dim")?)]);
    Some(gather.attr("batch_dims", site.get::<i64>("batch_dims")?).emit_as(site.ty()))
}

/// Whether each element of `x` is its own index along `axis`.
pub fn is_iota(x: Expr, axis: i64) -> bool {
    let counts = |x: Expr, axis: i64| {
        let tensor = x.as_tensor().filter(|it| it.len() as i64 <= MOST_OFFSETS)?;
        let (size, inner) = tensor.shape().get(usize::try_from(axis).ok()?..)?.split_first()?;
        let stride: usize = inner.iter().product();
        let is_own = |(index, &value): (usize, &i64)| value == (index / stride % size) as i64;
        Some(tensor.to_i64s()?.iter().enumerate().all(is_own))
    };
    let made = |x: Expr, axis: i64| {
        let site = x.producer()?;
        Some(site.mnemonic().ends_with("iota") && site.get("iota_dimension") == Some(axis))
    };
    let spread = || match Broadcast::behind(x) {
        Some(it) => Some((it.source, it.axes.iter().position(|&own| own == axis)? as i64)),
        None => {
            let [source] = crate::site::producer(x, "reshape")?.inputs()?;
            (source.rank()? == 1).then_some((source, 0))
        }
    };
    let source = spread().filter(|&(source, own)| source.ty().dim(own) == x.ty().dim(axis));
    let (x, axis) = source.unwrap_or((x, axis));
    counts(x, axis).or(made(x, axis)) == Some(true)
}
