//! Ops that give a tensor another shape, or that join, cut or measure it.

use tfmill_kernels::shape;

use super::ALL;
use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Concat" Moves(ALL) => concat,
    "DepthToSpace" => depth_to_space,
    "Expand" Moves(0..1) => expand,
    "Flatten" Moves(0..1) => flatten,
    "Identity" => |node| Ok(node.item(0).clone()),
    "Reshape" Moves(0..1) => reshape,
    "Shape" => shape_of_unranked,
    "Size" => |node| Ok(node.graph.size(node.graph.product(&node.input(0)?.dims()?)).cast(Type::I64)),
    "Slice" Moves(0..1) => slice,
    "SpaceToDepth" => space_to_depth,
    "Split" Moves(0..1) => split,
    "Squeeze" Moves(0..1) => squeeze,
    "Tile" Moves(0..1) => tile,
    "Transpose" Moves(0..1) => transpose,
    "Unsqueeze" Moves(0..1) => unsqueeze,
];

const END: i64 = i32::MAX as i64;

/// The sizes that a `Shape` gives.
pub(crate) fn measured<'g>(node: &Node<'g>) -> Result<Vec<Size<'g>>> {
    let x = node.input(0)?;
    let rank = x.ranked()?;
    let bound = |axis: i64| if axis < 0 { (axis + rank).max(0) } else { axis.min(rank) };
    Ok((bound(node.or("start", 0)?)..bound(node.or("end", rank)?))
        .map(|axis| x.size(axis))
        .collect())
}

/// Only a tensor of open rank is measured by an op; the sizes of others are followed one by one.
fn shape_of_unranked<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [start, end] = [node.or("start", 0)?, node.or("end", END)?].map(|it| it.clamp(-END, END));
    Ok(node.input(0)?.measure(Type::I32).between(0, start, end).cast(Type::I64))
}

fn concat<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (mut parts, axis) = (node.all()?, node.or("axis", 1)?);
    if parts.iter().any(|part| !part.is_void()) {
        parts.retain(|part| !part.is_void());
    }
    let ranked = parts.iter().find(|part| part.rank().is_some());
    Ok(node.graph.join(&parts, ranked.map_or(Ok(axis), |part| part.axis(axis))?))
}

fn reshape<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, graph) = (node.input(0)?, node.graph);
    let asked =
        node.get::<Vec<i64>>("shape")?.map_or_else(|| node.input(1), |it| Ok(graph.longs(&it)))?;
    let mut sizes = node.sizes(asked, -1)?;
    // A zero stands for the input's own size. One that is computed from sizes is taken to be a size.
    let is_data = !node.is_followed(asked);
    for (size, axis) in
        sizes.iter_mut().zip(0..).filter(|_| matches!(node.flag("allowzero"), Ok(false)))
    {
        match *size {
            Known(0) if x.rank().is_none() => *size = x.size(axis),
            Known(0) => *size = x.size(x.axis(axis)?),
            Computed(it) if is_data && x.axis(axis).is_ok() => {
                *size = Computed(it.equal(0.0).select(graph.size(x.size(axis)), it));
            }
            _ => {}
        }
    }
    let is_known = sizes.iter().all(|size| matches!(size, Known(_)));
    let mut spelled: Vec<i64> = sizes.iter().map(|size| size.or_open()).collect();
    if let Some(own) = x.static_shape().filter(|_| is_known) {
        spelled = shape::reshape(own, &spelled)?;
        return Ok(x.reshape(&spelled));
    }
    Ok(x.reshape_to(&sizes))
}

pub(super) fn as_matrix(x: Expr, axis: i64) -> Result<Expr> {
    let sizes = x.dims()?;
    let (rows, columns) = sizes.split_at(axis as usize);
    Ok(x.reshape_to(&[rows, columns].map(|sizes| x.graph.product(sizes))))
}

fn flatten<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, axis) = (node.input(0)?, node.or("axis", 1)?);
    as_matrix(x, if axis == x.ranked()? { axis } else { x.axis(axis)? })
}

fn squeeze<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let axes = node.ints("axes", 1)?.unwrap_or_default();
    Ok(x.squeeze(&if x.rank().is_some() { x.axes(&axes)? } else { axes }))
}

fn unsqueeze<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, axes) = (node.input(0)?, node.ints("axes", 1)?.ok_or("it names no axes")?);
    if let (None, &[axis @ -32..32]) = (x.rank(), &axes[..]) {
        return Ok(x.expand_dims(axis));
    }
    let rank = x.ranked()? as usize + axes.len();
    ensure!(rank <= tfmill_onnx_files::MOST_AXES, "its result has too many axes");
    let mut axes = shape::axes(&axes, rank)?;
    axes.sort_unstable();
    Ok(axes.into_iter().fold(x, |x, axis| x.expand_dims(axis as i64)))
}

fn transpose<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let x = node.input(0)?;
    let order: Vec<i64> =
        node.get("perm")?.map_or_else(|| x.ranked().map(|it| (0..it).rev().collect()), Ok)?;
    shape::permutation(&order, order.len())?;
    Ok(x.of_rank(order.len())?.transpose(&order))
}

/// A size of 1 on either side gives way to the other.
fn expand<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, asked], graph) = (node.first()?, node.graph);
    let (mut own, mut asked) = (x.dims()?, node.sizes(asked, 0)?);
    let rank = own.len().max(asked.len());
    for sizes in [&mut own, &mut asked] {
        sizes.splice(..0, vec![Known(1); rank - sizes.len()]);
    }
    let size = |(own, asked): (&Size<'g>, &Size<'g>)| match (*own, *asked) {
        (size, Known(1)) | (Known(1), size) | (_, size @ Known(_)) | (size @ Known(_), _) => size,
        (Computed(own), asked) => Computed(own.equal(1.0).select(graph.size(asked), own)),
    };
    let sizes: Vec<Size> = own.iter().zip(&asked).map(size).collect();
    let adds_nothing =
        asked.iter().zip(&own).all(|it| matches!(it, (Known(1), _)) || it.1.or_open() > 1);
    let fits = asked
        .iter()
        .zip(&own)
        .all(|it| !matches!(it, (&Known(a), &Known(b)) if a != b && a != 1 && b != 1));
    ensure!(fits, "its input does not broadcast to that shape");
    Ok(match adds_nothing {
        true => (x.ranked()?..rank as i64).fold(x, |x, _| x.expand_dims(0)),
        false => x.broadcast_to(&sizes),
    })
}

fn tile<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [x, repeats] = node.first()?;
    let repeats = node.sizes(repeats, 0)?;
    Ok(x.of_rank(repeats.len())?.apply("tf.Tile", &[node.graph.sizes(&repeats)]))
}

pub(super) fn split_into<'g>(x: Expr<'g>, axis: i64, sizes: &[Size<'g>]) -> Vec<Expr<'g>> {
    let typed = |size: &Size| {
        let mut shape = x.shape().unwrap_or_default().to_vec();
        shape[axis as usize] = size.or_open();
        x.ty().with_shape(&shape)
    };
    let (lengths, types): (Vec<_>, Vec<_>) =
        sizes.iter().map(|it| (it.or_open(), typed(it))).unzip();
    match lengths[..] {
        [] | [_] => vec![x; sizes.len()],
        [first, ..] if first > 0 && lengths.iter().all(|&it| it == first) => {
            x.graph.int(axis).op("tf.Split", &[x]).emit_all(&types)
        }
        _ => x.op("tf.SplitV", &[x.graph.sizes(sizes), x.graph.int(axis)]).emit_all(&types),
    }
}

fn split<'g>(node: &Node<'g>) -> Result<Vec<Expr<'g>>> {
    let (x, graph, count) = (node.input(0)?, node.graph, node.output_count() as i64);
    let axis = node.axis(x, 0)?;
    let stated = node.get::<Vec<i64>>("split")?.map(|sizes| graph.longs(&sizes));
    if let Some(sizes) = node.optional(1)?.or(stated).filter(|sizes| !sizes.is_void()) {
        return Ok(split_into(x, axis, &node.sizes(sizes, 0)?));
    }
    // The last part takes what the others leave.
    let each = x.size(axis).plus(count - 1).over(count);
    let last = match (x.size(axis), each) {
        (Known(length), Known(each)) => Known(length - each * (count - 1)),
        _ if node.opset < 18 => return Ok(x.split(axis, count as usize)),
        (length, _) => Computed(graph.size(length) - graph.size(each.times(count - 1))),
    };
    ensure!(!matches!(last, Known(..0)), "its input is too short for {count} parts");
    Ok(split_into(x, axis, &[vec![each; count as usize - 1], vec![last]].concat()))
}

fn slice<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (x, graph) = (node.input(0)?, node.graph);
    let list = |name, position| -> Result<_> {
        let stated = node.get::<Vec<i64>>(name)?.map(|it| graph.longs(&it));
        node.optional(position)?.or(stated).map(|it| node.numbers(it)).transpose()
    };
    let (starts, ends) = list("starts", 1)?.zip(list("ends", 2)?).ok_or("it lacks its bounds")?;
    let axes = node.ints("axes", 3)?.unwrap_or((0..starts.len() as i64).collect());
    let is_from_start = x.rank().is_none() && axes.iter().all(|axis| (0..32).contains(axis));
    let axes = if is_from_start { axes } else { x.axes(&axes)? };
    let steps = list("steps", 4)?.unwrap_or(vec![Known(1); starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
        "its lists differ in length"
    );
    let mut ranges = vec![None; axes.iter().max().map_or(0, |&last| last as usize + 1)];
    for (at, &axis) in axes.iter().enumerate() {
        ensure!(!matches!(steps[at], Known(0)), "its step is zero");
        ranges[axis as usize] = Some([starts[at], ends[at], steps[at]]);
    }
    Ok(sliced(x, &ranges))
}

/// `x[start:end:step]` along each of the first axes that has such a range.
pub(super) fn sliced<'g>(x: Expr<'g>, ranges: &[Option<[Size<'g>; 3]>]) -> Expr<'g> {
    let (mut lists, mut masks) = ([(); 3].map(|()| Vec::new()), [0i64; 2]);
    let mut is_whole = true;
    for (axis, range) in ranges.iter().enumerate() {
        let [start, end, step] = range.unwrap_or([Known(0), Known(END), Known(1)]);
        let length = x.ty().dim(axis as i64).unwrap_or(END);
        let is_open = match step {
            Known(1..) => [matches!(start, Known(0)), matches!(end, Known(end) if end >= length)],
            Known(_) => [
                matches!(start, Known(-1)),
                matches!(end, Known(end) if end < -length.min(END - 1)),
            ],
            Computed(_) => [false; 2],
        };
        is_whole &= is_open == [true; 2] && matches!(step, Known(1));
        for (side, bound) in [start, end].into_iter().enumerate() {
            masks[side] |= i64::from(is_open[side]) << axis;
            lists[side].push(if is_open[side] { Known(0) } else { bound });
        }
        lists[2].push(step);
    }
    if is_whole {
        return x;
    }
    let op = x.op("tf.StridedSlice", &lists.map(|list| x.graph.sizes(&list)));
    op.attr("begin_mask", masks[0]).attr("end_mask", masks[1]).emit()
}

fn space_to_depth<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    blocks(node.input(0)?.of_rank(4)?.channels_last(), "tf.SpaceToDepth", node)
}

fn depth_to_space<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let mut image = node.input(0)?.of_rank(4)?.channels_last();
    // The kernel takes the pixels of a block one after another, each with all its channels.
    if node.choice("mode", &["DCR", "CRD"])? == "CRD" {
        let (channels, area) = (image.size(3), node.count("blocksize", None)?.pow(2));
        let order = node.graph.iota(channels).reshape(&[-1, area]).transpose(&[1, 0]).flat();
        image = if channels.or_open() == area { image } else { image.gather(order, 3) };
    }
    blocks(image, "tf.DepthToSpace", node)
}

fn blocks<'g>(image: Expr<'g>, name: Name, node: &Node<'g>) -> Result<Expr<'g>> {
    let size = node.count("blocksize", None)?;
    let moved = if size == 1 { image } else { image.op(name, &[]).attr("block_size", size).emit() };
    Ok(moved.of_rank(4)?.channels_first())
}
