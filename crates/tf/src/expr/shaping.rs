//! Rearranging [`Expr`]s, also those with open sizes.

use tfmill_ir::{Tensor, Type};
use tfmill_kernels::shape::OPEN;

use super::{Expr, Graph};

/// The size of an axis: a number, or an `i32` scalar that the run computes.
#[derive(Clone, Copy)]
pub enum Size<'g> {
    Known(i64),
    Computed(Expr<'g>),
}

impl<'g> Size<'g> {
    pub fn or_open(self) -> i64 {
        if let Size::Known(size) = self { size } else { OPEN }
    }
}

impl<'g> Graph<'g> {
    pub fn size(self, size: Size<'g>) -> Expr<'g> {
        match size {
            Size::Known(size) => self.int(size),
            Size::Computed(size) => size,
        }
    }

    /// The sizes as an `i32` vector.
    pub fn sizes(self, sizes: &[Size<'g>]) -> Expr<'g> {
        if sizes.iter().all(|size| matches!(size, Size::Known(_))) {
            return self.ints(&sizes.iter().map(|size| size.or_open()).collect::<Vec<_>>());
        }
        self.pack(&sizes.iter().map(|&size| self.size(size)).collect::<Vec<_>>(), 0)
    }

    pub fn product(self, sizes: &[Size<'g>]) -> Size<'g> {
        let multiply = |a, b| match (a, b) {
            (Size::Known(a), Size::Known(b)) => Size::Known(a.saturating_mul(b)),
            _ => Size::Computed(self.size(a) * self.size(b)),
        };
        sizes.iter().copied().reduce(multiply).unwrap_or(Size::Known(1))
    }

    /// The `i32` numbers from zero up to `end`.
    pub fn iota(self, end: Size<'g>) -> Expr<'g> {
        self.int(0).apply("tf.Range", &[self.size(end), self.int(1)])
    }

    pub fn pack(self, parts: &[Expr<'g>], axis: i64) -> Expr<'g> {
        self.op("tf.Pack", parts).attr("axis", axis).emit()
    }

    pub fn concat(self, parts: &[Expr<'g>], axis: Expr<'g>) -> Expr<'g> {
        self.op("tf.ConcatV2", &[parts, &[axis]].concat()).emit()
    }
}

impl<'g> Expr<'g> {
    /// The shape at run time, as a vector of `element`.
    pub fn measure(self, element: Type) -> Expr<'g> {
        self.op("tf.Shape", &[]).emit_to(element)
    }

    /// The size of an axis, which may count from the end.
    pub fn size(self, axis: i64) -> Size<'g> {
        self.ty()
            .dim(axis)
            .map_or_else(|| Size::Computed(self.measure(Type::I32).at(0, axis)), Size::Known)
    }

    pub fn sizes(self) -> Option<Vec<Size<'g>>> {
        Some((0..self.rank()? as i64).map(|axis| self.size(axis)).collect())
    }

    /// One size may be -1.
    pub fn reshape(self, shape: &[i64]) -> Expr<'g> {
        self.apply("tf.Reshape", &[self.graph.ints(shape)])
    }

    pub fn reshape_to(self, sizes: &[Size<'g>]) -> Expr<'g> {
        let shape: Vec<_> = sizes.iter().map(|size| size.or_open()).collect();
        if shape.iter().filter(|&&size| size <= 0).count() <= 1 {
            return self.reshape(&shape);
        }
        self.op("tf.Reshape", &[self.graph.sizes(sizes)]).emit_as(self.ty().with_shape(&shape))
    }

    /// The first `count` rows, for an `i32` scalar `count`.
    pub fn first_rows(self, count: Expr<'g>) -> Expr<'g> {
        let bounds = [self.graph.ints(&[0]), count.expand_dims(0), self.graph.ints(&[1])];
        self.apply("tf.StridedSlice", &bounds)
    }

    pub fn transpose(self, permutation: &[i64]) -> Expr<'g> {
        self.apply("tf.Transpose", &[self.graph.ints(permutation)])
    }

    pub fn expand_dims(self, axis: i64) -> Expr<'g> {
        self.apply("tf.ExpandDims", &[self.graph.int(axis)])
    }

    pub fn gather(self, indices: Expr<'g>, axis: i64) -> Expr<'g> {
        self.apply("tf.GatherV2", &[indices, self.graph.int(axis)])
    }

    /// Slices `axis` alone, which may count from the end if the rank is known.
    fn slice_axis(
        self,
        axis: i64,
        [begin, end, step]: [i64; 3],
        to_end: bool,
        shrink: bool,
    ) -> Expr<'g> {
        let axis = if axis < 0 { (axis + self.rank().unwrap_or(0) as i64).max(0) } else { axis }
            .min(62) as usize;
        let entries = |others, own| self.graph.ints(&[vec![others; axis], vec![own]].concat());
        let (own, before) = (1i64 << axis, (1i64 << axis) - 1);
        self.op("tf.StridedSlice", &[entries(0, begin), entries(0, end), entries(1, step)])
            .attr("begin_mask", before)
            .attr("end_mask", if to_end { before | own } else { before })
            .attr("shrink_axis_mask", if shrink { own } else { 0 })
            .emit()
    }

    /// `x[begin:end:step]` along an axis. With no `end`, it reaches to the last element.
    pub fn slice(self, axis: i64, begin: i64, end: Option<i64>, step: i64) -> Expr<'g> {
        self.slice_axis(axis, [begin, end.unwrap_or(0), step], end.is_none(), false)
    }

    /// `x[index]` along an axis, which goes away.
    pub fn at(self, axis: i64, index: i64) -> Expr<'g> {
        self.slice_axis(axis, [index, index + 1, 1], false, true)
    }

    pub fn unpack(self, axis: i64, count: usize) -> Vec<Expr<'g>> {
        self.op("tf.Unpack", &[])
            .attr("axis", axis)
            .emit_all(&vec![Type::unranked(self.element()); count])
    }

    pub fn split(self, axis: i64, count: usize) -> Vec<Expr<'g>> {
        self.graph
            .int(axis)
            .op("tf.Split", &[self])
            .emit_all(&vec![Type::unranked(self.element()); count])
    }

    /// Adds so many elements of `value` before and after each axis.
    pub fn pad(self, margins: &[(i64, i64)], value: f64) -> Expr<'g> {
        if margins.iter().all(|&margin| margin == (0, 0)) {
            return self;
        }
        let amounts = margins.iter().flat_map(|&(before, after)| [before as i32, after as i32]);
        let paddings =
            self.graph.constant(Tensor::from_vec(&[margins.len(), 2], amounts.collect()));
        if value == 0.0 {
            self.apply("tf.Pad", &[paddings])
        } else {
            self.apply("tf.PadV2", &[paddings, self.scalar(value)])
        }
    }
}
