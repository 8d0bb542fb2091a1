//! How a convolution or a pool slides over the axes of an image.

use super::prelude::*;

/// No window, stride or margin is longer.
const LONGEST: i64 = 1 << 20;

/// The window along one axis.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub size: i64,
    pub stride: i64,
    pub dilation: i64,
    pub before: i64,
    pub after: i64,
    /// More padding after the end, by which a last window that hangs over gets a place.
    pub overhang: i64,
    /// Whether the margins are those of TensorFlow's `SAME`, for every size that the axis may have.
    pub is_same: bool,
    /// If not, only the run tells the margins, and they are those of `SAME`.
    pub has_margins: bool,
}

impl Window {
    /// Stands for an axis that is added to make a row an image.
    pub const UNIT: Window = Window {
        size: 1,
        stride: 1,
        dilation: 1,
        before: 0,
        after: 0,
        overhang: 0,
        is_same: true,
        has_margins: true,
    };

    /// The windows of these sizes as the node states them, without regard to `auto_pad`.
    pub fn stated(node: &Node, sizes: &[i64]) -> Result<Vec<Window>> {
        let rank = sizes.len();
        ensure!(
            rank > 0 && sizes.iter().all(|it| (1..=LONGEST).contains(it)),
            "its window is {sizes:?}"
        );
        let (strides, dilations) =
            (list(node, "strides", rank, 1)?, list(node, "dilations", rank, 1)?);
        let pads = list(node, "pads", 2 * rank, 0)?;
        let window = |at: usize| Window {
            size: sizes[at],
            stride: strides[at],
            dilation: dilations[at],
            before: pads[at],
            after: pads[rank + at],
            is_same: false,
            ..Window::UNIT
        };
        let windows: Vec<Window> = (0..rank).map(window).collect();
        ensure!(windows.iter().all(|it| it.extent() <= LONGEST), "its window is too wide");
        Ok(windows)
    }

    /// The windows of these sizes over `x`, which has its channels first and the rank for them.
    pub fn over(node: &Node, x: Expr, sizes: &[i64]) -> Result<Vec<Window>> {
        let (mut windows, padding) = (Window::stated(node, sizes)?, auto_pad(node)?);
        for (window, axis) in windows.iter_mut().zip(2..) {
            let length = x.ty().dim(axis);
            window.fit(padding, length, node.flag("ceil_mode")?)?;
            let padded = length.map(|it| it + window.before + window.after + window.overhang);
            ensure!(
                padded.is_none_or(|it| it >= window.extent()),
                "its window is wider than its input"
            );
        }
        Ok(windows)
    }

    fn fit(&mut self, padding: &str, length: Option<i64>, rounds_up: bool) -> Result {
        let same = self.same_total(length);
        match (padding, same) {
            ("NOTSET", _) => {}
            ("VALID", _) => (self.before, self.after) = (0, 0),
            ("SAME_UPPER", Some(total)) => {
                (self.before, self.after) = (total / 2, total - total / 2)
            }
            ("SAME_LOWER", Some(total)) => {
                (self.before, self.after) = (total - total / 2, total / 2)
            }
            ("SAME_UPPER", None) => {
                *self = Window {
                    before: 0,
                    after: self.extent(),
                    is_same: true,
                    has_margins: false,
                    ..*self
                };
                return Ok(());
            }
            _ => bail!("its padding depends on an open size; --input-shape pins such sizes"),
        }
        if rounds_up && !padding.starts_with("SAME") {
            // No window may start in the margin at the end.
            self.overhang = (self.stride - 1).min(self.extent() - 1 - self.after).max(0);
        }
        if let Some(length) = length {
            // What no window reaches need not be padded.
            let spare = (length + self.before + self.after + self.overhang - self.extent()).max(0)
                % self.stride;
            let kept = (self.after + self.overhang - spare).max(0);
            (self.after, self.overhang) = (self.after.min(kept), (kept - self.after).max(0));
        }
        self.is_same = same.is_some_and(|total| self.margins() == (total / 2, total - total / 2));
        Ok(())
    }

    /// All the padding that gives one window for each stride.
    fn same_total(self, length: Option<i64>) -> Option<i64> {
        let last = match length {
            Some(length) => (length - 1).rem_euclid(self.stride) + 1,
            None if self.stride == 1 || self.extent() == 1 => 1,
            None => return None,
        };
        Some((self.extent() - last).max(0))
    }

    pub fn extent(self) -> i64 {
        (self.size - 1) * self.dilation + 1
    }

    pub fn margins(self) -> (i64, i64) {
        (self.before, self.after + self.overhang)
    }

    /// How many places it takes along an axis of this length.
    pub fn count(self, length: Size) -> Size {
        length
            .plus(self.before + self.after + self.overhang - self.extent())
            .over(self.stride)
            .plus(1)
    }

    /// The `i32` positions that it covers along an axis, in a row for each place that it takes.
    pub fn positions<'g>(self, graph: Graph<'g>, length: Size<'g>) -> Expr<'g> {
        let starts = graph.iota(self.count(length)) * self.stride as f64 - self.before as f64;
        starts.expand_dims(1) + graph.iota(Known(self.size)) * self.dilation as f64
    }
}

pub(super) fn auto_pad(node: &Node) -> Result<&'static str> {
    let word = node.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""])?;
    Ok(if word.is_empty() { "NOTSET" } else { word })
}

/// An attribute with `count` entries, none of which is below the default.
pub(super) fn list(node: &Node, name: &str, count: usize, default: i64) -> Result<Vec<i64>> {
    let given = node.get::<Vec<i64>>(name)?.filter(|it| !it.is_empty());
    let entries = given.unwrap_or(vec![default; count]);
    let is_valid =
        entries.len() == count && entries.iter().all(|it| (default..=LONGEST).contains(it));
    ensure!(is_valid, "its '{name}' cannot be {entries:?}");
    Ok(entries)
}

/// A list for all axes of an image with its channels last.
pub(super) fn by_axis(windows: &[Window], field: fn(&Window) -> i64) -> Vec<i64> {
    [1].into_iter().chain(windows.iter().map(field)).chain([1]).collect()
}

pub(super) fn check_margins(windows: &[Window]) -> Result {
    let are_known = windows.iter().all(|window| window.has_margins);
    ensure!(are_known, "its padding depends on an open size; --input-shape pins such sizes");
    Ok(())
}

/// An image with its channels last, within its margins.
pub(super) fn padded<'g>(image: Expr<'g>, windows: &[Window], filler: f64) -> Result<Expr<'g>> {
    check_margins(windows)?;
    let margins = [(0, 0)].into_iter().chain(windows.iter().map(|it| it.margins())).chain([(0, 0)]);
    Ok(image.pad(&margins.collect::<Vec<_>>(), filler))
}

/// The image as a kernel is to get it, and the name of the padding that is left to the kernel.
pub(super) fn for_kernel<'g>(
    image: Expr<'g>,
    windows: &[Window],
    filler: f64,
) -> Result<(Expr<'g>, &'static str)> {
    let needs_any = windows.iter().any(|window| window.margins() != (0, 0));
    match needs_any && windows.iter().all(|window| window.is_same) {
        true => Ok((image, "SAME")),
        false => Ok((padded(image, windows, filler)?, "VALID")),
    }
}

/// Lets `apply` work on `x` with its channels last. Kernels take no rows, so a row is made an image.
pub(super) fn as_image<'g>(
    x: Expr<'g>,
    windows: &[Window],
    apply: impl FnOnce(Expr<'g>, &[Window]) -> Result<Expr<'g>>,
) -> Result<Expr<'g>> {
    let image = match windows {
        &[only] => apply(x.channels_last().expand_dims(1), &[Window::UNIT, only])?.squeeze(&[1]),
        _ => apply(x.channels_last(), windows)?,
    };
    Ok(image.of_rank(windows.len() + 2)?.channels_first())
}

/// For each place of the windows and each of their elements, the position in the flattened image,
/// and whether that lies within it. Both have the axes of the places and then those of a window.
pub(super) fn flat_positions<'g>(
    graph: Graph<'g>,
    windows: &[Window],
    lengths: &[Size<'g>],
) -> Result<(Expr<'g>, Expr<'g>)> {
    check_margins(windows)?;
    let (mut flat, mut inside) = (graph.int(0), graph.scalar(Type::BOOL, 1.0));
    for (at, (window, &length)) in windows.iter().zip(lengths).enumerate() {
        let mut sizes = vec![1; 2 * windows.len()];
        (sizes[at], sizes[windows.len() + at]) = (-1, window.size);
        let positions = window.positions(graph, length).reshape(&sizes);
        flat = flat * graph.size(length) + positions;
        inside = inside & positions.greater_equal(0.0) & positions.less(graph.size(length));
    }
    Ok((flat, inside))
}
