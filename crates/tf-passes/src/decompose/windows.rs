//! Sliding windows, as strided slices or as 2-D pools.

use tfmill_ir::{Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_kernels::window::{Padding, Window};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};
use tfmill_tf::{formulas, image};

use super::MOST_ENTRIES;

pub static RULES: &[Rule] = formulas![
    "tf.MaxPoolV2" => constant_pool,
    "tf.MaxPool3D" => |op| pool_3d(op, "tf.MaxPool"),
    "tf.AvgPool3D" => |op| pool_3d(op, "tf.AvgPool"),
    "tf.MaxPoolWithArgmax" => pool_with_argmax,
    "tf.Dilation2D" => dilation,
    "tf.ExtractImagePatches" | "tf.ExtractVolumePatches" => patches,
];

/// Windows with more elements would swamp the graph with slices.
const MOST_TAPS: i64 = 1 << 10;

fn constant_pool(op: Site) -> Option<Expr> {
    let [x, sizes, strides] = op.inputs()?;
    Some(
        op.redo("tf.MaxPool", &[x])
            .attr("ksize", sizes.as_ints()?)
            .attr("strides", strides.as_ints()?)
            .emit(),
    )
}

/// Pools each plane, then across the planes. An average that leaves out the padding factors too.
fn pool_3d<'g>(op: Site<'g>, pool: &'static str) -> Option<Expr<'g>> {
    let [mut x] = op.inputs()?;
    let (mut sizes, mut strides): (Vec<i64>, Vec<i64>) = (op.get("ksize")?, op.get("strides")?);
    let channels_first = op.says("data_format", "NCDHW");
    if channels_first {
        const TO_LAST: [i64; 5] = [0, 2, 3, 4, 1];
        x = x.transpose(&TO_LAST);
        (sizes, strides) =
            (shape::transpose(&sizes, &TO_LAST).ok()?, shape::transpose(&strides, &TO_LAST).ok()?);
    }
    let ([1, depth, height, width, 1], [1, steps @ .., 1]) = (&sizes[..], &strides[..]) else {
        return None;
    };
    let (steps, padding): ([i64; 3], String) = (steps.try_into().ok()?, op.get("padding")?);
    let pool = |x: Expr<'g>, sizes: [i64; 2], steps: [i64; 2]| {
        let [sizes, steps] = [sizes, steps].map(|[a, b]| vec![1, a, b, 1]);
        let is_trivial = sizes == steps && sizes == [1; 4];
        if is_trivial {
            x
        } else {
            x.op(pool, &[])
                .attr("ksize", sizes)
                .attr("strides", steps)
                .attr("padding", &*padding)
                .emit()
        }
    };
    let [batch, planes, rows, columns, channels] = x.sizes()?.try_into().ok()?;
    let x = pool(
        x.reshape_to(&[Size::Known(-1), rows, columns, channels]),
        [*height, *width],
        [steps[1], steps[2]],
    );
    let (rows, columns) = (x.size(1), x.size(2));
    let pixels = Size::Known(shape::mul(rows.or_open(), columns.or_open()));
    let x = pool(x.reshape_to(&[batch, planes, pixels, channels]), [*depth, 1], [steps[0], 1]);
    let x = x.reshape_to(&[batch, x.size(1), rows, columns, channels]);
    Some(if channels_first { x.transpose(&[0, 4, 1, 2, 3]) } else { x })
}

/// An image that is padded for the windows of an op, and so needs no more.
struct Padded<'g> {
    image: Expr<'g>,
    windows: Vec<Window>,
    margins: Vec<(i64, i64)>,
}

impl<'g> Padded<'g> {
    fn new(op: Site<'g>, x: Expr<'g>, sizes: &[i64], padding: f64) -> Option<Self> {
        let windows = image::windows(&op.graph.ir(), op.op, sizes)?;
        let fits = |window: &Window| {
            (1..=MOST_TAPS).contains(&window.size) && (1..1 << 30).contains(&window.extent())
        };
        require!(
            x.rank()? == sizes.len()
                && windows.iter().all(|window| fits(window) && window.stride > 0)
        );
        require!(sizes.len() >= 3 && [sizes[0], sizes[sizes.len() - 1]] == [1, 1]);
        let margins: Vec<_> = windows
            .iter()
            .zip(x.shape()?)
            .map(|(window, &size)| window.margins(size))
            .collect::<Option<_>>()?;
        Some(Padded { image: x.pad(&margins, padding), windows, margins })
    }

    /// For each element of the window along an axis, what it sees of `x` as the window slides.
    fn taps(&self, x: Expr<'g>, axis: usize) -> Vec<Expr<'g>> {
        let window = self.windows[axis];
        let tap = |index: i64| {
            let after = (window.size - 1 - index) * window.dilation;
            x.slice(
                axis as i64,
                index * window.dilation,
                (after > 0).then_some(-after),
                window.stride,
            )
        };
        (0..window.size).map(tap).collect()
    }

    /// The taps of a 2-D window, row by row.
    fn all_taps(&self) -> Option<Vec<Expr<'g>>> {
        require!(
            self.windows.len() == 4 && self.windows[1].size * self.windows[2].size <= MOST_TAPS
        );
        Some(self.taps(self.image, 1).into_iter().flat_map(|row| self.taps(row, 2)).collect())
    }
}

fn lowest(x: Expr) -> Option<f64> {
    x.ty().is_float().then_some(f64::NEG_INFINITY)
}

fn dilation(op: Site) -> Option<Expr> {
    let [x, filter] = op.inputs()?;
    let &[height, width, _] = filter.shape()? else { return None };
    let taps = Padded::new(op, x, &[1, height, width, 1], lowest(x)?)?.all_taps()?;
    (0..)
        .zip(taps)
        .map(|(index, tap)| tap + filter.at(0, index / width).at(0, index % width))
        .reduce(Expr::max)
}

/// Joining the taps of the last spatial axis first puts the channels in the order of a patch.
fn patches(op: Site) -> Option<Expr> {
    let ([x], sizes): (_, Vec<i64>) = (op.inputs()?, op.get("ksizes")?);
    let padded = Padded::new(op, x, &sizes, 0.0)?;
    let tiles = |axis: usize| {
        let (window, size) = (padded.windows[axis], padded.image.ty().dim(axis as i64));
        window.size == sizes[1]
            && window.stride == window.size
            && window.dilation == 1
            && size.is_some_and(|size| size % window.size == 0)
    };
    if sizes.len() == 4 && sizes[1] > 1 && tiles(1) && tiles(2) {
        return Some(padded.image.op("tf.SpaceToDepth", &[]).attr("block_size", sizes[1]).emit());
    }
    Some((1..sizes.len() - 1).rev().fold(padded.image, |x, axis| match padded.taps(x, axis)[..] {
        [only] => only,
        ref taps => op.graph.concat(taps, op.graph.int(-1)),
    }))
}

/// The index of the first tap that equals the maximum.
fn pool_with_argmax(op: Site) -> Option<[Expr; 2]> {
    let ([x], graph) = (op.inputs()?, op.graph);
    let &[_, height, width, channels] = x.shape()? else { return None };
    let image_len = Some(shape::product(&[height, width, channels]))
        .filter(|len| (1..=MOST_ENTRIES).contains(len))?;
    let padded = Padded::new(op, x, &op.get::<Vec<i64>>("ksize")?, lowest(x)?)?;
    let (taps, maxima) = (padded.all_taps()?, op.redo("tf.MaxPool", &[x]).emit());

    let across = padded.windows[2].size;
    let offset =
        |tap: usize| graph.int((tap as i64 / across * width + tap as i64 % across) * channels);
    let earlier = taps.iter().enumerate().rev().skip(1);
    let offsets = earlier.fold(offset(taps.len() - 1), |later, (tap, seen)| {
        seen.equal(maxima).select(offset(tap), later)
    });
    let corners = |axis: usize, pitch: i64| {
        let (window, before) =
            (Window { padding: Padding::Valid, ..padded.windows[axis] }, padded.margins[axis].0);
        let count = window.output_size(padded.image.ty().dim(axis as i64)?).ok()?;
        let corners: Vec<_> =
            (0..count).map(|at| ((at * window.stride - before) * pitch) as i32).collect();
        Some(
            graph.constant(Tensor::from_vec(
                &[&[corners.len()], &[1, 1][axis - 1..]].concat(),
                corners,
            )),
        )
    };
    let mut indices = offsets
        + (corners(1, width * channels)?
            + corners(2, channels)?
            + graph.iota(Size::Known(channels)));
    let batch = graph.iota(x.size(0)).reshape(&[-1, 1, 1, 1]);
    if op.flag("include_batch_in_index") || taps.len() == 1 {
        indices = indices
            + batch * if op.flag("include_batch_in_index") { image_len as f64 } else { 0.0 };
    }
    Some([maxima, indices.cast(op.types().get(1).map_or(Type::I64, |ty| ty.element()))])
}
