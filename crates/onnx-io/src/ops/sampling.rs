//! Ops that sample an image at places which the data gives.

use super::prelude::*;
use super::window::Window;

pub static OPS: &[Op] = rows![
    "AffineGrid" => affine_grid,
    "DeformConv" => deformable_conv,
    "GridSample" => grid_sample,
    "RoiAlign" => roi_align,
];

/// The weight of an element at a distance, with the slope `a` at distance one.
pub(super) fn cubic(distance: Expr, a: f64) -> Expr {
    let near = distance.polynomial(&[a + 2.0, -(a + 3.0), 0.0, 1.0]);
    let far = distance.polynomial(&[a, -5.0 * a, 8.0 * a, -4.0 * a]);
    distance.less_equal(1.0).select(near, far.only_if(distance.less(2.0), 0.0))
}

/// Along one axis, the neighbours that each sample mixes: floats, in a row for each sample.
#[derive(Clone, Copy)]
struct Taps<'g> {
    sources: Expr<'g>,
    weights: Expr<'g>,
}

impl<'g> Taps<'g> {
    /// `count` neighbours around each of a vector of places, weighed by their distance.
    fn around(places: Expr<'g>, count: i64, weigh: fn(Expr<'g>) -> Expr<'g>) -> Self {
        let steps = places.graph.float_iota(Known(count)) + (1 - count / 2) as f64;
        let sources = places.floor().expand_dims(1) + steps;
        Taps { sources, weights: weigh((sources - places.expand_dims(1)).abs()) }
    }

    fn linear(places: Expr<'g>) -> Self {
        Taps::around(places, 2, |distance| 1.0 - distance)
    }

    /// What lies outside an axis of this length counts as zero.
    fn zero_outside(self, length: Expr<'g>) -> Self {
        let is_inside = self.sources.greater_equal(0.0) & self.sources.less(length);
        Taps { weights: self.weights.only_if(is_inside, 0.0), ..self }
    }
}

/// The weighted neighbours of samples, as `[sample, neighbour, channel]`. `images` has its channels
/// first, and `owners` is the `i32` vector that says which of them each sample is of.
fn neighbours<'g>(images: Expr<'g>, owners: Expr<'g>, taps: &[Taps<'g>]) -> Result<Expr<'g>> {
    let graph = images.graph;
    let (mut rows, mut weights, mut count) = (owners.expand_dims(1), None::<Expr>, 1);
    for (taps, axis) in taps.iter().zip(2..) {
        let length = images.size(axis);
        let sources = taps.sources.clamp(0.0, graph.float_size(length.plus(-1))).cast(Type::I32);
        count *= sources.known(1)?;
        let crossed = |old: Expr<'g>, op, new: Expr<'g>| {
            old.expand_dims(2).apply(op, &[new.expand_dims(1)]).reshape(&[-1, count])
        };
        rows = crossed(rows * graph.size(length), "tf.AddV2", sources);
        weights = Some(weights.map_or(taps.weights, |old| crossed(old, "tf.Mul", taps.weights)));
    }
    let pixels = images.channels_last().reshape_to(&[Known(-1), images.size(1)]);
    let weights = weights.ok_or("its image has no axes")?.cast(images.element());
    Ok(pixels.gather(rows, 0) * weights.expand_dims(2))
}

/// Each of a vector of numbers, so many times over.
fn each_repeated<'g>(numbers: Expr<'g>, times: Size<'g>) -> Expr<'g> {
    numbers.expand_dims(1).broadcast_to(&[numbers.size(0), times]).flat()
}

/// Folds places back into the span from `low` to `high`, as two mirrors would.
fn reflected<'g>(places: Expr<'g>, low: f64, high: Expr<'g>) -> Expr<'g> {
    let span = high - low;
    high - ((places - low).floor_mod((span * 2.0).max(1.0)) - span).abs()
}

fn grid_sample<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, grid], graph) = (node.first()?, node.graph);
    let (rank, aligns) = (x.ranked()?, node.flag("align_corners")?);
    ensure!((3..=5).contains(&rank), "it samples along one, two or three axes");
    let mode = node.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])?;
    let padding = node.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let (sizes, points) =
        (grid.of_rank(rank as usize)?.dims()?, grid.floats().reshape(&[-1, rank - 2]));
    let taps = |axis: i64| {
        let (length, share) = (graph.float_size(x.size(axis)), points.at(1, rank - 1 - axis) + 1.0);
        let places =
            if aligns { share * 0.5 * (length - 1.0) } else { (share * length - 1.0) * 0.5 };
        let margin = if aligns { 0.0 } else { 0.5 };
        let mirror = |places| reflected(places, -margin, length + (margin - 1.0));
        let taps = match mode {
            "nearest" => {
                let sources = if padding == "reflection" { mirror(places) } else { places }
                    .round()
                    .expand_dims(1);
                Taps {
                    sources,
                    weights: graph.float(1.0).broadcast_to(&[sources.size(0), Known(1)]),
                }
            }
            "cubic" | "bicubic" => Taps::around(places, 4, |distance| cubic(distance, -0.75)),
            _ => Taps::linear(places),
        };
        match padding {
            "zeros" => taps.zero_outside(length),
            "reflection" if mode != "nearest" => Taps { sources: mirror(taps.sources), ..taps },
            _ => taps,
        }
    };
    let places = &sizes[..sizes.len() - 1];
    let owners = each_repeated(graph.iota(places[0]), graph.product(&places[1..]));
    let samples = neighbours(x, owners, &(2..rank).map(taps).collect::<Vec<_>>())?.sum(1);
    Ok(samples.reshape_to(&[places, &[x.size(1)]].concat()).channels_first())
}

fn affine_grid<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([theta, sizes], graph) = (node.first()?, node.graph);
    let (sizes, aligns) = (node.sizes(sizes, 0)?, node.flag("align_corners")?);
    ensure!((4..=5).contains(&sizes.len()), "its size is not that of an image or a volume");
    let (lengths, rank) = (&sizes[2..], sizes.len() as i64 - 2);
    let coordinates = |(at, &length): (usize, &Size<'g>)| {
        let (steps, count) = (graph.float_iota(length) * 2.0, graph.float_size(length));
        let line =
            if aligns { steps / (count - 1.0).max(1.0) } else { (steps + 1.0) / count } - 1.0;
        line.trailed(rank - 1 - at as i64).broadcast_to(lengths).flat()
    };
    let mut columns: Vec<Expr> = lengths.iter().enumerate().rev().map(coordinates).collect();
    columns.push(graph.float(1.0).broadcast_to(&[graph.product(lengths)]));
    let points = graph.pack(&columns, 1).cast(theta.element());
    let moved = theta.shaped(&[-1, rank, rank + 1])?.dot_rows(points).transpose(&[0, 2, 1]);
    Ok(moved.reshape_to(&[&[theta.size(0)], lengths, &[Known(rank)]].concat()))
}

/// Each bin of a region mixes a grid of samples. Where that is as fine as the region is large, all
/// regions get the finest of the grids, and the samples beyond their own have no weight.
fn roi_align<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, regions, owners], graph) = (node.first()?, node.graph);
    let (x, regions) =
        (x.of_rank(4)?, regions.shaped(&[-1, 4])?.floats() * node.or("spatial_scale", 1.0)?);
    let transforms = ["half_pixel", "output_half_pixel"];
    let is_centered = node.opset >= 16
        && node.choice("coordinate_transformation_mode", &transforms)? == "half_pixel";
    let (ratio, takes_max) =
        (node.or::<i64>("sampling_ratio", 0)?, node.choice("mode", &["avg", "max"])? == "max");
    ensure!(ratio <= 1 << 10, "its 'sampling_ratio' is too large");
    let bins = [node.count("output_height", Some(1))?, node.count("output_width", Some(1))?];

    // Along one axis: the places as [region, bin, sample], each one's share of its bin, and their number.
    let samples = |axis: usize| {
        let [start, end] = [1, 3].map(|column| regions.at(1, column - axis as i64).trailed(2));
        let (start, extent) =
            if is_centered { (start - 0.5, end - start) } else { (start, (end - start).max(1.0)) };
        let pitch = extent / bins[axis] as f64;
        let (own, most) = match ratio {
            1.. => (graph.float(ratio as f64), Known(ratio)),
            _ => (
                pitch.ceil(),
                Computed(pitch.ceil().across("tf.Max", &[0, 1, 2]).max(1.0).cast(Type::I32)),
            ),
        };
        let steps = graph.float_iota(most);
        let places = start
            + graph.float_iota(Known(bins[axis])).expand_dims(1) * pitch
            + (steps + 0.5) * pitch / own.max(1.0);
        (places, steps.less(own), own.max(1.0), most)
    };
    let axes = [0, 1].map(samples);
    let grid =
        [regions.size(0), Known(bins[0]), Known(bins[1]), graph.product(&[axes[0].3, axes[1].3])];
    let spread = |axis: usize, values: Expr<'g>| {
        let whole = values.broadcast_to(&[grid[0], grid[1 + axis], axes[axis].3]);
        let placed = if axis == 0 {
            whole.expand_dims(2).expand_dims(4)
        } else {
            whole.expand_dims(1).expand_dims(3)
        };
        placed.broadcast_to(&[grid[0], grid[1], grid[2], axes[0].3, axes[1].3]).flat()
    };
    let taps = |axis: usize| {
        let ((places, is_own, count, _), length) =
            (axes[axis], graph.float_size(x.size(axis as i64 + 2)));
        let counts = is_own & places.greater_equal(-1.0) & places.less_equal(length);
        let shares = if takes_max { counts.floats() } else { counts.floats() / count };
        let taps = Taps::linear(spread(axis, places.clamp(0.0, length - 1.0)));
        Taps { weights: taps.weights * spread(axis, shares).expand_dims(1), ..taps }
    };
    let owners = each_repeated(owners.valid_index().of_rank(1)?, graph.product(&grid[1..]));
    let mut terms = neighbours(x, owners, &[taps(0), taps(1)])?;
    if takes_max && ratio <= 0 {
        let is_own =
            [0, 1].map(|axis| spread(axis, axes[axis].1 | graph.iota(axes[axis].3).equal(0.0)));
        terms = terms.only_if((is_own[0] & is_own[1]).trailed(2), f32::MIN.into());
    }
    let by_bin = terms.reshape_to(&[graph.product(&grid[..3]), grid[3].times(4), x.size(1)]);
    let mixed = by_bin.across(if takes_max { "tf.Max" } else { "tf.Sum" }, &[1]);
    Ok(mixed.reshape_to(&[grid[0], grid[1], grid[2], x.size(1)]).channels_first())
}

/// Gathers what each element of each window sees, and multiplies that by the weights.
fn deformable_conv<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([x, weights, offsets], graph) = (node.first()?, node.graph);
    let Some(&[outputs, depth, height, width]) = weights.static_shape() else {
        bail!("it converts for images, with weights of known sizes")
    };
    let (x, offsets, windows) =
        (x.of_rank(4)?, offsets.of_rank(4)?, Window::stated(node, &[height, width])?);
    let (groups, shifts) = (node.count("group", Some(1))?, node.count("offset_group", Some(1))?);
    let (batch, rows, columns) = (x.size(0), offsets.size(2), offsets.size(3));
    let (channels, each, area) = (depth * groups, height * width, graph.product(&[rows, columns]));
    // Each group of channels that shares its offsets is an image of its own.
    let images =
        x.reshape_to(&[batch.times(shifts), Known(channels / shifts), x.size(2), x.size(3)]);
    let offsets = offsets.floats().reshape_to(&[images.size(0), Known(each), Known(2), area]);
    let taps = |axis: usize| {
        let length = x.size(axis as i64 + 2);
        let mut sizes = [1; 4];
        (sizes[axis], sizes[2 + axis]) = (windows[axis].size, -1);
        let plain =
            windows[axis].positions(graph, length).transpose(&[1, 0]).reshape(&sizes).floats();
        let plain =
            plain.broadcast_to(&[Known(height), Known(width), rows, columns]).reshape(&[each, -1]);
        Taps::linear((offsets.at(2, axis as i64) + plain).flat())
            .zero_outside(graph.float_size(length))
    };
    let owners = each_repeated(graph.iota(images.size(0)), area.times(each));
    let seen = neighbours(images, owners, &[taps(0), taps(1)])?.sum(1);
    let seen = node.optional(4)?.map_or(seen, |mask| seen * mask.reshape(&[-1, 1]));
    let patches =
        seen.reshape_to(&[images.size(0), area.times(each), images.size(1)]).transpose(&[0, 2, 1]);
    let patches = patches.reshape_to(&[batch, Known(groups), Known(depth * each), area]);
    let sums = weights.reshape(&[groups, outputs / groups, depth * each]).matmul(patches);
    Ok(sums
        .reshape_to(&[batch, Known(outputs), rows, columns])
        .plus(node.optional(3)?.map(|it| it.trailed(2))))
}
