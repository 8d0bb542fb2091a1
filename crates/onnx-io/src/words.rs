//! What the formulas of many ops say of a tensor, beyond the words of `tf` itself.

use tfmill_ir::{Attr, Name, Tensor, Type};
use tfmill_kernels::shape;
use tfmill_tf::expr::{Expr, Graph, Operand, Size};

use crate::fault::{Result, bail, ensure};

#[extend::ext(name = Words)]
pub impl<'g> Expr<'g> {
    fn ranked(self) -> Result<i64> {
        let rank = self.rank().ok_or("the rank of its input is open; --input-shape may help")?;
        Ok(rank as i64)
    }

    /// Itself, known to have this shape. An open size is -1.
    fn shaped(self, sizes: &[i64]) -> Result<Expr<'g>> {
        let Some(ty) = self.ty().refine(self.ty().with_shape(sizes)) else {
            bail!("an input has the shape {:?}, not {sizes:?}", self.shape().unwrap_or_default())
        };
        let ensured = || self.op("tf.EnsureShape", &[]).attr("shape", Attr::shape(Some(sizes)));
        Ok(if self.rank().is_some() { self } else { ensured().emit_as(ty) })
    }

    /// Itself, known to have this rank.
    fn of_rank(self, rank: usize) -> Result<Expr<'g>> {
        self.shaped(&vec![-1; rank])
    }

    fn dims(self) -> Result<Vec<Size<'g>>> {
        Ok((0..self.ranked()?).map(|axis| self.size(axis)).collect())
    }

    /// The size of an axis, which the formula must know.
    fn known(self, axis: i64) -> Result<i64> {
        let size = self.ty().dim(self.axis(axis)?);
        Ok(size.ok_or("it needs a size that is open; --input-shape pins such sizes")?)
    }

    /// An axis that may count from the end, counted from the start.
    fn axis(self, axis: i64) -> Result<i64> {
        Ok(shape::axis(axis, self.ranked()? as usize)? as i64)
    }

    fn axes(self, axes: &[i64]) -> Result<Vec<i64>> {
        let axes: Vec<i64> = axes.iter().map(|&axis| self.axis(axis)).collect::<Result<_>>()?;
        let is_repeat = |at: usize| axes[..at].contains(&axes[at]);
        ensure!(!(0..axes.len()).any(is_repeat), "it names an axis twice");
        Ok(axes)
    }

    /// Whether it is what a `Shape` of `x` gives for an axis.
    fn is_size_of(self, x: Expr<'g>, axis: i64) -> bool {
        let source = |[sizes, begin, _, _]: [Expr; 4]| {
            Some((sizes.made_by::<1>("tf.Shape")?[0].value, begin.as_int()?))
        };
        self.made_by("tf.StridedSlice").and_then(source) == Some((x.value, axis))
    }

    fn is_void(self) -> bool {
        self.shape().is_some_and(|sizes| sizes.contains(&0))
    }

    fn as_numbers(self) -> Option<Vec<f64>> {
        self.as_tensor()?.to_f64s()
    }

    /// The one element, as a scalar.
    fn lone(self) -> Expr<'g> {
        if self.rank() == Some(0) { self } else { self.reshape(&[]) }
    }

    fn flat(self) -> Expr<'g> {
        self.reshape(&[self.ty().num_elements().unwrap_or(-1)])
    }

    fn squeeze(self, axes: &[i64]) -> Expr<'g> {
        self.op("tf.Squeeze", &[]).attr("squeeze_dims", axes.to_vec()).emit()
    }

    /// Adds so many axes of size 1 at the end.
    fn trailed(self, count: i64) -> Expr<'g> {
        (0..count).fold(self, |x, _| x.expand_dims(-1))
    }

    /// With the axis `from` in the place `to`. Neither counts from the end.
    fn moved(self, from: i64, to: i64) -> Expr<'g> {
        let mut order: Vec<i64> = (0..self.rank().unwrap_or(0) as i64).collect();
        order.retain(|&axis| axis != from);
        order.insert((to as usize).min(order.len()), from);
        if from == to { self } else { self.transpose(&order) }
    }

    fn channels_last(self) -> Expr<'g> {
        self.moved(1, self.rank().unwrap_or(2) as i64 - 1)
    }

    fn channels_first(self) -> Expr<'g> {
        self.moved(self.rank().unwrap_or(2) as i64 - 1, 1)
    }

    fn broadcast_to(self, sizes: &[Size<'g>]) -> Expr<'g> {
        let shape: Vec<i64> = sizes.iter().map(|size| size.or_open()).collect();
        let op = if self.rank() == Some(0) {
            self.graph.sizes(sizes).op("tf.Fill", &[self])
        } else {
            self.op("tf.BroadcastTo", &[self.graph.sizes(sizes)])
        };
        op.emit_as(self.ty().with_shape(&shape))
    }

    /// `x[begin:end]` along an axis.
    fn between(self, axis: i64, begin: i64, end: i64) -> Expr<'g> {
        self.slice(axis, begin, Some(end), 1)
    }

    /// Gathers along `axis`, of which it may have only the last entry for an index beyond.
    fn gather_within(self, indices: Expr<'g>, axis: i64) -> Expr<'g> {
        self.gather(indices.clamp(0.0, self.graph.size(self.size(axis).plus(-1))), axis)
    }

    fn floats(self) -> Expr<'g> {
        self.cast(Type::F32)
    }

    fn clamp(self, low: impl Operand<'g>, high: impl Operand<'g>) -> Expr<'g> {
        self.max(low).min(high)
    }

    /// Halves go to the even neighbour.
    fn round(self) -> Expr<'g> {
        self.apply("tf.Round", &[])
    }

    fn square(self) -> Expr<'g> {
        self.apply("tf.Square", &[])
    }

    fn relu(self) -> Expr<'g> {
        self.apply("tf.Relu", &[])
    }

    fn sigmoid(self) -> Expr<'g> {
        self.apply("tf.Sigmoid", &[])
    }

    fn plus(self, other: Option<Expr<'g>>) -> Expr<'g> {
        other.map_or(self, |other| self + other)
    }

    fn times(self, factor: f64) -> Expr<'g> {
        if factor == 1.0 { self } else { self * factor }
    }

    /// Itself where `condition` holds, and `number` elsewhere.
    fn only_if(self, condition: Expr<'g>, number: f64) -> Expr<'g> {
        condition.select(self, self.scalar(number))
    }

    /// A reduction such as `tf.Mean`, whose axes stay with size 1.
    fn over(self, reduction: Name, axes: &[i64]) -> Expr<'g> {
        self.reduce(reduction, self.graph.ints(axes), true)
    }

    /// A reduction whose axes go away.
    fn across(self, reduction: Name, axes: &[i64]) -> Expr<'g> {
        self.reduce(reduction, self.graph.ints(axes), false)
    }

    fn matmul(self, other: Expr<'g>) -> Expr<'g> {
        let is_plain = self.rank() == Some(2) && other.rank() == Some(2);
        self.apply(if is_plain { "tf.MatMul" } else { "tf.BatchMatMulV2" }, &[other])
    }

    /// The product with the transpose of `other`.
    fn dot_rows(self, other: Expr<'g>) -> Expr<'g> {
        match self.rank() == Some(2) && other.rank() == Some(2) {
            true => self.op("tf.MatMul", &[other]).attr("transpose_b", true).emit(),
            false => self.op("tf.BatchMatMulV2", &[other]).attr("adj_y", true).emit(),
        }
    }

    /// The `i32` position of the first largest element along an axis.
    fn arg_max(self, axis: i64) -> Expr<'g> {
        self.op("tf.ArgMax", &[self.graph.int(axis)]).emit_to(Type::I32)
    }

    /// The `i32` positions of its true elements, one in each row.
    fn places(self) -> Expr<'g> {
        self.op("tf.Where", &[]).emit_to(Type::I64).cast(Type::I32)
    }
}

#[extend::ext(name = SizeWords)]
pub impl<'g> Size<'g> {
    fn plus(self, number: i64) -> Size<'g> {
        match self {
            Size::Known(size) => Size::Known(size.saturating_add(number)),
            Size::Computed(_) if number == 0 => self,
            Size::Computed(size) => Size::Computed(size + number as f64),
        }
    }

    fn times(self, number: i64) -> Size<'g> {
        match self {
            Size::Known(size) => Size::Known(size.saturating_mul(number)),
            Size::Computed(_) if number == 1 => self,
            Size::Computed(size) => Size::Computed(size * number as f64),
        }
    }

    /// Rounds down. `number` is positive.
    fn over(self, number: i64) -> Size<'g> {
        match self {
            Size::Known(size) => Size::Known(size.div_euclid(number)),
            Size::Computed(_) if number == 1 => self,
            Size::Computed(size) => Size::Computed(size.floor_div(number as f64)),
        }
    }
}

#[extend::ext(name = GraphWords)]
pub impl<'g> Graph<'g> {
    fn float(self, number: f64) -> Expr<'g> {
        self.scalar(Type::F32, number)
    }

    fn float_size(self, size: Size<'g>) -> Expr<'g> {
        self.size(size).floats()
    }

    fn float_iota(self, end: Size<'g>) -> Expr<'g> {
        self.iota(end).floats()
    }

    fn floats(self, numbers: &[f64]) -> Expr<'g> {
        self.constant(Tensor::vector(numbers.iter().map(|&number| number as f32).collect()))
    }

    /// There is at least one part.
    fn join(self, parts: &[Expr<'g>], axis: i64) -> Expr<'g> {
        if let [only] = parts { *only } else { self.concat(parts, self.int(axis)) }
    }
}
