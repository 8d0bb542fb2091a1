//! What the rules read from an op, and the small `tf` ops that they all build.

use tfmill_hlo::dimensions::pick;
use tfmill_hlo::{attrs, is_hlo, mnemonic};
use tfmill_ir::{Ir, Name, Op, Tensor, require};
use tfmill_tf::expr::{Expr, Graph, Site, Size};

/// The body of a reduction is read by the rule for the reduction, and `tf` has no quantized ops.
pub fn is_lowerable(ir: &Ir, op: Op) -> bool {
    let is_body =
        |parent| is_hlo(ir, parent) && !matches!(mnemonic(ir, parent), "while" | "if" | "case");
    let mut values = ir.operands(op).iter().chain(ir.results(op));
    !ir.parent(op).is_some_and(is_body) && values.all(|&value| ir.ty(value).quant().is_none())
}

pub trait HloSite {
    fn mnemonic(self) -> Name;
    fn ints(self, attr: &str) -> Option<Vec<i64>>;
    fn keyword(self, attr: &str) -> Option<String>;
}

impl HloSite for Site<'_> {
    fn mnemonic(self) -> Name {
        mnemonic(&self.graph.ir(), self.op)
    }

    fn ints(self, attr: &str) -> Option<Vec<i64>> {
        attrs::ints(&self.graph.ir(), self.op, attr)
    }

    fn keyword(self, attr: &str) -> Option<String> {
        attrs::keyword(&self.graph.ir(), self.op, attr).map(String::from)
    }
}

pub fn producer<'g>(x: Expr<'g>, name: &str) -> Option<Site<'g>> {
    x.producer().filter(|site| site.mnemonic() == name)
}

/// The number in every element of a constant, which may have been broadcast or converted.
pub fn splat(x: Expr) -> Option<f64> {
    let (mut source, mut dtypes) = (x, Vec::new());
    while let Some(site) = source.producer().filter(|site| {
        matches!(
            site.mnemonic(),
            "broadcast_in_dim" | "dynamic_broadcast_in_dim" | "reshape" | "convert"
        )
    }) {
        dtypes.push(source.ty().dtype()?);
        source = *site.operands().first()?;
    }
    let value = source.as_tensor()?.as_splat()?;
    dtypes.into_iter().rfold(value, |value, dtype| value.cast(dtype)).as_f64()
}

/// The op that is all that the last region of a reduction does to its two arguments.
pub fn combiner(ir: &Ir, op: Op) -> Option<Name> {
    let body = ir.entry(*ir.regions(op).last()?)?;
    let (&[a, b], &[result]) = (ir.args(body), ir.yielded(body)) else { return None };
    let inner = ir.defining_op(result)?;
    let (name, operands) = (mnemonic(ir, inner), ir.operands(inner));
    let commutes =
        matches!(name, "add" | "and" | "maximum" | "minimum" | "multiply" | "or" | "xor");
    require!(operands == [a, b] || operands == [b, a] && commutes);
    Some(name)
}

/// The operands of a custom call, without those that only tell the shapes of its open results.
pub fn call_arguments<'g>(site: Site<'g>) -> Vec<Expr<'g>> {
    let shapes = site.ints("indices_of_shape_operands").unwrap_or_default();
    (0..).zip(site.operands()).filter(|it| !shapes.contains(&it.0)).map(|it| it.1).collect()
}

/// A list that only steers an op, such as a shape.
pub fn setting<'g>(graph: Graph<'g>, values: &[i64]) -> Expr<'g> {
    graph.constant_in("arith", Tensor::vector(values.to_vec()))
}

pub fn transposed<'g>(x: Expr<'g>, order: &[i64]) -> Expr<'g> {
    if order.is_sorted() { x } else { x.apply("tf.Transpose", &[x.graph.longs(order)]) }
}

pub fn reshape<'g>(x: Expr<'g>, shape: &[i64]) -> Expr<'g> {
    x.apply("tf.Reshape", &[setting(x.graph, shape)])
}

pub fn open(sizes: &[Size]) -> Vec<i64> {
    sizes.iter().map(|size| size.or_open()).collect()
}

/// `x` with these sizes, unless it is sure to have them.
pub fn reshaped<'g>(x: Expr<'g>, sizes: &[Size<'g>]) -> Expr<'g> {
    let shape = open(sizes);
    match shape.iter().filter(|&&size| size < 0).count() {
        0 | 1 if x.shape() == Some(&shape) => x,
        0 => reshape(x, &shape),
        _ => x.reshape_to(sizes),
    }
}

pub fn broadcast_to<'g>(x: Expr<'g>, sizes: &[Size<'g>]) -> Expr<'g> {
    let shape = open(sizes);
    let target = if shape.contains(&-1) { x.graph.sizes(sizes) } else { setting(x.graph, &shape) };
    x.op("tf.BroadcastTo", &[target]).emit_as(x.ty().with_shape(&shape))
}

pub fn with_last_axis(x: Expr) -> Expr {
    x.static_shape().map_or_else(|| x.expand_dims(-1), |shape| reshape(x, &[shape, &[1]].concat()))
}

/// Swaps the last two axes.
pub fn flipped(x: Expr) -> Option<Expr> {
    let rows = x.rank()?.checked_sub(2)? as i64;
    Some(x.transpose(&(0..rows).chain([rows + 1, rows]).collect::<Vec<_>>()))
}

pub fn known<'g>(shape: &[i64]) -> Vec<Size<'g>> {
    shape.iter().map(|&size| Size::Known(size)).collect()
}

pub fn sizes_at<'g>(x: Expr<'g>, axes: &[i64]) -> Option<Vec<Size<'g>>> {
    pick(x.shape()?, axes)?;
    Some(axes.iter().map(|&axis| x.size(axis)).collect())
}

/// Lists whose entries fit the `i32` in which `tf` ops take sizes.
pub fn fits_i32(values: &[i64]) -> bool {
    values.iter().all(|&value| i32::try_from(value).is_ok())
}
