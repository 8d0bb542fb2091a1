//! Building `stablehlo` ops on [`Expr`]s. Most ops infer their own result types.

use tfmill_hlo::attrs::{enum_attr, int_list, padding};
use tfmill_hlo::window::Axis;
use tfmill_ir::{Attr, Name, Scalar, Tensor, Type, TypeKind, intern, require};
use tfmill_tf::expr::{Draft, Expr, Graph, Site};

pub const DIALECT: &str = "stablehlo";

pub fn list(values: &[i64]) -> Attr {
    int_list(DIALECT, values)
}

pub fn op<'g>(graph: Graph<'g>, mnemonic: &str, operands: &[Expr]) -> Draft<'g> {
    graph.op(intern(&format!("{DIALECT}.{mnemonic}")), operands)
}

pub fn axis_of(axis: i64, rank: usize) -> Option<i64> {
    Some(tfmill_kernels::shape::axis(axis, rank).ok()? as i64)
}

/// The shape of the op's first result, if no size is open.
pub fn result_shape(site: Site) -> Option<&'static [i64]> {
    site.ty().shape().filter(|_| site.ty().is_static())
}

pub fn filled<'g>(graph: Graph<'g>, ty: Type, value: Scalar) -> Option<Expr<'g>> {
    Some(graph.constant_in(DIALECT, Tensor::splat(ty.dtype()?, &ty.static_shape()?, value).ok()?))
}

/// The scalar that changes nothing when `combiner` combines it with another.
pub fn neutral<'g>(graph: Graph<'g>, combiner: &str, element: Type) -> Option<Expr<'g>> {
    let (lowest, highest) = match *element.kind() {
        TypeKind::Int(bits @ 1..=64, _) if element.is_unsigned() || bits == 1 => {
            (Scalar::Int(0), Scalar::UInt(u64::MAX >> (64 - bits)))
        }
        TypeKind::Int(bits @ 1..=64, _) => {
            (Scalar::Int(i64::MIN >> (64 - bits)), Scalar::Int(i64::MAX >> (64 - bits)))
        }
        _ => (Scalar::Float(f64::NEG_INFINITY), Scalar::Float(f64::INFINITY)),
    };
    let value = match combiner {
        "maximum" => lowest,
        "minimum" => highest,
        "multiply" | "and" => Scalar::Int(1),
        _ => Scalar::Int(0),
    };
    filled(graph, Type::tensor(&[], element), value)
}

pub fn iota<'g>(graph: Graph<'g>, shape: &[i64], axis: i64, element: Type) -> Expr<'g> {
    op(graph, "iota", &[]).attr("iota_dimension", axis).emit_as(Type::tensor(shape, element))
}

/// Sums of halves are kept in single precision.
pub fn accumulator(element: Type) -> Type {
    if [Type::F16, Type::BF16].contains(&element) { Type::F32 } else { element }
}

pub trait HloExpr<'g>: Sized {
    /// Describes an op whose first operand is this.
    fn hlo(self, mnemonic: &str, others: &[Expr]) -> Draft<'g>;
    fn compare(self, direction: &str, other: Expr) -> Expr<'g>;
    fn shaped(self, shape: &[i64]) -> Expr<'g>;
    fn permuted(self, order: &[i64]) -> Expr<'g>;
    /// Puts the axes at `axes` of `shape`. Sizes may be open only if nothing changes.
    fn spread(self, axes: &[i64], shape: &[i64]) -> Option<Expr<'g>>;
    /// As [`HloExpr::spread`], to the last axes.
    fn broadcast(self, shape: &[i64]) -> Option<Expr<'g>>;
    fn sliced(self, starts: &[i64], limits: &[i64], strides: &[i64]) -> Expr<'g>;
    /// The elements from `start` up to `limit` along one axis.
    fn part(self, axis: i64, start: i64, limit: i64) -> Option<Expr<'g>>;
    fn reversed(self, axes: &[i64]) -> Expr<'g>;
    fn padded(self, margins: &[(i64, i64)], value: Expr) -> Expr<'g>;
    fn reduced(self, combiner: Name, axes: &[i64]) -> Option<Expr<'g>>;
    fn windowed(self, combiner: Name, axes: &[Axis]) -> Option<Expr<'g>>;
}

impl<'g> HloExpr<'g> for Expr<'g> {
    fn hlo(self, mnemonic: &str, others: &[Expr]) -> Draft<'g> {
        self.op(intern(&format!("{DIALECT}.{mnemonic}")), others)
    }

    fn compare(self, direction: &str, other: Expr) -> Expr<'g> {
        let direction = enum_attr(DIALECT, "comparison_direction", direction);
        self.hlo("compare", &[other]).attr("comparison_direction", direction).emit_to(Type::BOOL)
    }

    fn shaped(self, shape: &[i64]) -> Expr<'g> {
        let ty = self.ty().with_shape(shape);
        if ty == self.ty() { self } else { self.hlo("reshape", &[]).emit_as(ty) }
    }

    fn permuted(self, order: &[i64]) -> Expr<'g> {
        if order.is_sorted() {
            return self;
        }
        self.hlo("transpose", &[]).attr("permutation", list(order)).emit()
    }

    fn spread(self, axes: &[i64], shape: &[i64]) -> Option<Expr<'g>> {
        let ty = self.ty().with_shape(shape);
        if ty == self.ty() && axes.is_sorted() {
            return Some(self);
        }
        require!(ty.is_static() && self.static_shape()?.len() == axes.len());
        if let Some(value) = self.as_tensor().and_then(|tensor| tensor.as_splat()) {
            return filled(self.graph, ty, value);
        }
        Some(self.hlo("broadcast_in_dim", &[]).attr("broadcast_dimensions", list(axes)).emit_as(ty))
    }

    fn broadcast(self, shape: &[i64]) -> Option<Expr<'g>> {
        let first = shape.len().checked_sub(self.rank()?)?;
        self.spread(&(first as i64..shape.len() as i64).collect::<Vec<_>>(), shape)
    }

    fn sliced(self, starts: &[i64], limits: &[i64], strides: &[i64]) -> Expr<'g> {
        let is_whole =
            starts.iter().all(|&start| start == 0) && strides.iter().all(|&step| step == 1);
        if is_whole && self.shape() == Some(limits) {
            return self;
        }
        let slice = self.hlo("slice", &[]).attr("start_indices", list(starts));
        slice.attr("limit_indices", list(limits)).attr("strides", list(strides)).emit()
    }

    fn part(self, axis: i64, start: i64, limit: i64) -> Option<Expr<'g>> {
        let mut limits = self.static_shape()?.to_vec();
        let (axis, rank) = (axis_of(axis, limits.len())? as usize, limits.len());
        require!(0 <= start && start <= limit && limit <= limits[axis]);
        let mut starts = vec![0; rank];
        (starts[axis], limits[axis]) = (start, limit);
        Some(self.sliced(&starts, &limits, &vec![1; rank]))
    }

    fn reversed(self, axes: &[i64]) -> Expr<'g> {
        if axes.is_empty() {
            self
        } else {
            self.hlo("reverse", &[]).attr("dimensions", list(axes)).emit()
        }
    }

    fn padded(self, margins: &[(i64, i64)], value: Expr) -> Expr<'g> {
        let (low, high): (Vec<i64>, Vec<i64>) = margins.iter().copied().unzip();
        (self.hlo("pad", &[value]))
            .attr("edge_padding_low", list(&low))
            .attr("edge_padding_high", list(&high))
            .attr("interior_padding", list(&vec![0; low.len()]))
            .emit()
    }

    fn reduced(self, combiner: Name, axes: &[i64]) -> Option<Expr<'g>> {
        let reduce = self.hlo("reduce", &[neutral(self.graph, combiner, self.element())?]);
        Some(combining(reduce.attr("dimensions", list(axes)), combiner, self.element()).emit())
    }

    fn windowed(self, combiner: Name, axes: &[Axis]) -> Option<Expr<'g>> {
        let reduce = self.hlo("reduce_window", &[neutral(self.graph, combiner, self.element())?]);
        Some(combining(with_window(reduce, axes), combiner, self.element()).emit())
    }
}

pub fn with_window<'g>(draft: Draft<'g>, axes: &[Axis]) -> Draft<'g> {
    let field = |read: fn(&Axis) -> i64| list(&axes.iter().map(read).collect::<Vec<_>>());
    let margins: Vec<_> = axes.iter().map(|axis| axis.padding).collect();
    let draft = draft
        .attr("window_dimensions", field(|it| it.size))
        .attr("window_strides", field(|it| it.stride));
    if margins.iter().all(|&margin| margin == (0, 0)) {
        draft
    } else {
        draft.attr("padding", padding(&margins))
    }
}

/// Adds a region whose arguments are scalars with these elements.
pub fn with_body<'g>(
    draft: Draft<'g>,
    elements: &[Type],
    body: impl FnOnce(&[Expr<'g>]) -> Vec<Expr<'g>>,
) -> Draft<'g> {
    let types: Vec<Type> = elements.iter().map(|&element| Type::tensor(&[], element)).collect();
    draft.region(&types, "stablehlo.return", body)
}

/// Adds a region that applies `combiner` to two scalars.
pub fn combining<'g>(draft: Draft<'g>, combiner: Name, element: Type) -> Draft<'g> {
    with_body(draft, &[element; 2], |args| vec![args[0].hlo(combiner, &args[1..]).emit()])
}
