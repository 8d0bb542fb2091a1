//! The tensors that stand for a list, and each access in terms of them.

use tfmill_ir::{DYNAMIC, Tensor, Type};
use tfmill_tf::expr::{Draft, Expr, Size};

use super::access::counts_up;
use super::bounds;
use super::layout::{Fit, Layout};

/// One state of a list.
#[derive(Clone, Copy)]
pub struct Storage<'g> {
    layout: Layout,
    buffer: Expr<'g>,
    /// For a counted list.
    length: Option<Expr<'g>>,
    /// For a ragged list: a row of sizes for each item, which are -1 until it is written.
    shapes: Option<Expr<'g>>,
}

impl<'g> Storage<'g> {
    /// `parts` are as [`Layout::parts`] lists them.
    pub fn new(layout: Layout, parts: &[Expr<'g>]) -> Storage<'g> {
        let length = layout.is_counted.then(|| parts[1]);
        let shapes = parts.last().copied().filter(|_| layout.fit == Fit::Ragged);
        Storage { layout, buffer: parts[0], length, shapes }
    }

    pub fn parts(self) -> Vec<Expr<'g>> {
        [self.buffer].into_iter().chain(self.length).chain(self.shapes).collect()
    }

    pub fn reserve(layout: Layout, length: Expr<'g>, shape: Option<Expr<'g>>) -> Storage<'g> {
        let (g, item) = (length.graph, layout.item);
        let rows = if layout.is_counted { length + 1.0 } else { length };
        let at_least = |open| -> Vec<i64> {
            let sizes = item.shape().unwrap_or_default().iter();
            sizes.map(|&size| if size == DYNAMIC { open } else { size }).collect()
        };
        let sizes = match shape.filter(|_| !item.is_static()).map(|it| it.cast(Type::I32).abs()) {
            Some(sizes) if item.rank().is_some() => sizes.max(g.ints(&at_least(0))),
            Some(sizes) => sizes,
            None => g.ints(&at_least(1)),
        };
        let zero = g.scalar(item.element(), 0.0);
        let buffer = prepend(rows, sizes).op("tf.Fill", &[zero]).emit_as(layout.parts()[0]);
        let shapes = (layout.fit == Fit::Ragged)
            .then(|| g.sizes(&[Size::Computed(rows), rank(layout)]).apply("tf.Fill", &[g.int(-1)]));
        Storage { layout, buffer, length: layout.is_counted.then_some(length), shapes }
    }

    pub fn unstack(layout: Layout, items: Expr<'g>) -> Storage<'g> {
        let g = items.graph;
        let shapes = (layout.fit == Fit::Ragged).then(|| shapes_of(layout, items));
        let list = Storage { layout, buffer: items, length: None, shapes };
        if !layout.is_counted {
            return list;
        }
        Storage { length: Some(g.size(items.size(0))), ..list.with_more_rows(g.int(1)) }
    }

    pub fn length(self) -> Expr<'g> {
        let first = || self.buffer.graph.constant_in("arith", Tensor::scalar(0i32));
        self.length.unwrap_or_else(|| pick(self.buffer.measure(Type::I32), first()))
    }

    /// The sizes that all items have, with -1 for the others.
    pub fn item_shape(self) -> Expr<'g> {
        match self.layout.item.shape().filter(|_| self.layout.fit == Fit::Ragged) {
            Some(sizes) => self.buffer.graph.ints(sizes),
            None => row_shape(self.buffer),
        }
    }

    /// `index`, which must name an item.
    pub fn existing(self, index: Expr<'g>) -> Expr<'g> {
        if self.is_unchecked(index) { index } else { bounds::checked(index, self.length()) }
    }

    fn is_unchecked(self, index: Expr<'g>) -> bool {
        let Layout { checks_indices, rows, .. } = self.layout;
        !checks_indices || bounds::is_below(&index.graph.ir(), index.value, rows)
    }

    pub fn get(self, index: Expr<'g>) -> Expr<'g> {
        let item = pick(self.buffer, index);
        match self.shapes {
            Some(shapes) => corner(item, self.layout.item, pick(shapes, index)),
            None => item,
        }
    }

    pub fn gather(self, indices: Expr<'g>) -> Expr<'g> {
        self.trimmed(pick(self.buffer, indices), self.shapes.map(|shapes| pick(shapes, indices)))
    }

    pub fn stack(self) -> Expr<'g> {
        let Storage { buffer, shapes, .. } = self.without_spare_rows();
        self.trimmed(buffer, shapes)
    }

    /// The items joined along their first axis, and how long each is there.
    pub fn concat(self) -> [Expr<'g>; 2] {
        let (Storage { buffer, shapes, .. }, g) = (self.without_spare_rows(), self.buffer.graph);
        let (count, each) = (g.size(buffer.size(0)), buffer.size(1));
        let Some(shapes) = shapes else {
            let rest = buffer.measure(Type::I32).slice(0, 2, None, 1);
            let joined = buffer.apply("tf.Reshape", &[prepend(count * g.size(each), rest)]);
            let lengths = count.expand_dims(0).apply("tf.Fill", &[g.size(each)]);
            return [joined, lengths.cast(Type::I64)];
        };
        let lengths = shapes.at(1, 0).max(0.0);
        let is_filled = g.iota(each).expand_dims(0).less(lengths.expand_dims(1));
        let places = is_filled.op("tf.Where", &[]).emit_to(Type::I64);
        [buffer.apply("tf.GatherNd", &[places]), lengths.cast(Type::I64)]
    }

    pub fn set(self, index: Expr<'g>, item: Expr<'g>) -> Storage<'g> {
        let row = item.expand_dims(0);
        if self.layout.rows == 1 && self.shapes.is_none() && self.is_unchecked(index) {
            return Storage { buffer: row, ..self };
        }
        self.write(index, index + 1.0, row)
    }

    pub fn push(self, item: Expr<'g>) -> Storage<'g> {
        self.set(self.length(), item)
    }

    pub fn pop(self) -> (Storage<'g>, Expr<'g>) {
        let last = self.length() - 1.0;
        (Storage { length: Some(last), ..self }, self.get(last))
    }

    pub fn scatter(self, indices: Expr<'g>, items: Expr<'g>) -> Storage<'g> {
        let g = items.graph;
        if counts_up(&g.ir(), indices.value) {
            return self.write(g.int(0), g.size(items.size(0)), items);
        }
        let end = indices.reduce("tf.Max", g.ints(&[0]), false).max(-1.0) + 1.0;
        let list = self.with_room(end, items);
        let update = |all: Expr<'g>, rows| {
            all.apply("tf.TensorScatterUpdate", &[indices.expand_dims(1), rows])
        };
        let Some(shapes) = list.shapes else {
            return Storage { buffer: update(list.buffer, items), ..list };
        };
        let padded = extend(items, prepend(g.int(0), row_shape(list.buffer)));
        let shapes = Some(update(shapes, shapes_of(self.layout, items)));
        Storage { buffer: update(list.buffer, padded), shapes, ..list }
    }

    pub fn resize(self, length: Expr<'g>) -> Storage<'g> {
        let kept = self.length().min(length);
        let list = Storage { length: Some(kept), ..self }.without_spare_rows();
        Storage { length: Some(length), ..list.with_more_rows(length - kept + 1.0) }
    }

    pub fn clear(self) -> Storage<'g> {
        Storage { buffer: self.buffer.apply("tf.ZerosLike", &[]), ..self }
    }

    pub fn sum(self, other: Storage<'g>) -> Storage<'g> {
        Storage { buffer: self.buffer + other.buffer, ..self }
    }

    /// Overwrites the rows from `start` up to `end`.
    fn write(self, start: Expr<'g>, end: Expr<'g>, items: Expr<'g>) -> Storage<'g> {
        let (list, g) = (self.with_room(end, items), items.graph);
        let overwrite = |all: Expr<'g>, rows: Expr<'g>, ty: Type| {
            let at = |first| on_first_axis(ty, first, 0);
            if self.layout.update_in_place || self.shapes.is_some() {
                return all.op("tf.XlaDynamicUpdateSlice", &[rows, at(start)]).emit_as(ty);
            }
            let before = all.apply("tf.Slice", &[at(g.int(0)), on_first_axis(ty, start, -1)]);
            let after = all.apply("tf.Slice", &[at(end), on_first_axis(ty, g.int(-1), -1)]);
            g.op("tf.ConcatV2", &[before, rows, after, g.int(0)]).emit_as(ty)
        };
        let types = self.layout.parts();
        let shapes = list.shapes.zip(types.last());
        Storage {
            buffer: overwrite(list.buffer, items, types[0]),
            shapes: shapes.map(|(all, &ty)| overwrite(all, shapes_of(self.layout, items), ty)),
            ..list
        }
    }

    /// Makes the list long enough to reach `end`, and wide enough for `items`.
    fn with_room(mut self, end: Expr<'g>, items: Expr<'g>) -> Storage<'g> {
        let (g, ty) = (items.graph, self.layout.parts()[0]);
        if self.layout.grows {
            let missing = (end - g.size(self.buffer.size(0))).max(0.0);
            self = Storage { length: Some(self.length().max(end)), ..self.with_more_rows(missing) };
        }
        let wanted = || prepend(g.size(self.buffer.size(0)), row_shape(items));
        let buffer = match self.layout.fit {
            Fit::Exact => self.buffer,
            Fit::Widening => self.buffer.op("tf.BroadcastTo", &[wanted()]).emit_as(ty),
            Fit::Ragged => extend(self.buffer, wanted()),
        };
        Storage { buffer, ..self }
    }

    fn with_more_rows(self, count: Expr<'g>) -> Storage<'g> {
        let longer = |all: Expr<'g>, ty: Type, value| {
            let padded = pad_ends(all, on_first_axis(ty, count, 0), value);
            padded.emit_as(with_open_rows(ty))
        };
        let types = self.layout.parts();
        let shapes = self.shapes.zip(types.last()).map(|(all, &ty)| longer(all, ty, -1.0));
        Storage { buffer: longer(self.buffer, types[0], 0.0), shapes, ..self }
    }

    fn without_spare_rows(self) -> Storage<'g> {
        let Some(length) = self.length else { return self };
        let first_rows = |all, ty| corner(all, ty, on_first_axis(ty, length, -1));
        let types = self.layout.parts();
        let shapes = self.shapes.zip(types.last()).map(|(all, &ty)| first_rows(all, ty));
        Storage { buffer: first_rows(self.buffer, types[0]), shapes, ..self }
    }

    /// Cuts rows of a ragged buffer, which hold items of one shape, down to that shape.
    fn trimmed(self, rows: Expr<'g>, shapes: Option<Expr<'g>>) -> Expr<'g> {
        let (Some(shapes), g) = (shapes, rows.graph) else { return rows };
        let sizes = shapes.reduce("tf.Max", g.ints(&[0]), false).max(-1.0);
        corner(rows, self.layout.stacked(DYNAMIC), prepend(g.int(-1), sizes))
    }
}

fn rank<'g>(layout: Layout) -> Size<'g> {
    Size::Known(layout.item.rank().unwrap_or(0) as i64)
}

fn pick<'g>(all: Expr<'g>, indices: Expr<'g>) -> Expr<'g> {
    all.apply("tf.Gather", &[indices])
}

fn prepend<'g>(first: Expr<'g>, rest: Expr<'g>) -> Expr<'g> {
    let g = first.graph;
    g.concat(&[first.expand_dims(0), rest], g.int(0))
}

fn row_shape(rows: Expr) -> Expr {
    rows.measure(Type::I32).slice(0, 1, None, 1)
}

/// The shape of each row of `items`, in rows.
fn shapes_of<'g>(layout: Layout, items: Expr<'g>) -> Expr<'g> {
    row_shape(items).apply("tf.BroadcastTo", &[items.graph.sizes(&[items.size(0), rank(layout)])])
}

/// A number for each axis of `ty`.
fn on_first_axis<'g>(ty: Type, first: Expr<'g>, others: i64) -> Expr<'g> {
    let mut numbers = vec![Size::Known(others); ty.rank().unwrap_or(1).max(1)];
    numbers[0] = Size::Computed(first);
    first.graph.sizes(&numbers)
}

fn with_open_rows(ty: Type) -> Type {
    let rest = ty.shape().and_then(|sizes| sizes.get(1..)).unwrap_or_default();
    ty.with_shape(&[&[DYNAMIC], rest].concat())
}

/// The slice that starts at the origin. A size of -1 takes all of its axis.
fn corner<'g>(all: Expr<'g>, ty: Type, sizes: Expr<'g>) -> Expr<'g> {
    all.op("tf.Slice", &[all.graph.ints(&vec![0; ty.rank().unwrap_or(0)]), sizes]).emit_as(ty)
}

fn pad_ends<'g>(all: Expr<'g>, amounts: Expr<'g>, value: f64) -> Draft<'g> {
    let before = match amounts.ty().dim(0) {
        Some(rank) => all.graph.ints(&vec![0; rank as usize]),
        None => amounts.apply("tf.ZerosLike", &[]),
    };
    let margins = all.graph.pack(&[before, amounts], 1);
    match value == 0.0 {
        true => all.op("tf.Pad", &[margins]),
        false => all.op("tf.PadV2", &[margins, all.scalar(value)]),
    }
}

/// Pads `all` until no size is below its entry in `sizes`.
fn extend<'g>(all: Expr<'g>, sizes: Expr<'g>) -> Expr<'g> {
    pad_ends(all, (sizes - all.measure(Type::I32)).max(0.0), 0.0).emit()
}
