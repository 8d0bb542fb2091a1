//! Building ops whose sizes may be open. Where they turn out to be known, [`crate::tidy`] takes
//! the computation of shapes away again.

use tfmill_hlo::witness;
use tfmill_hlo_passes::build::{HloExpr, filled, list};
use tfmill_ir::{Attr, DYNAMIC, Name, Real, Scalar, Type, TypeKind, Value, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.BroadcastArgs" => common_shape,
    "tf.Minimum" => pinned_size,
    "tf.Shape" | "tf.ShapeN" => shapes,
];

pub fn is_open(ty: Type) -> bool {
    ty.is_tensor() && !ty.is_static()
}

/// The same tensor, with more or less of its shape known.
pub fn retyped(x: Expr, ty: Type) -> Expr {
    if x.ty() == ty {
        return x;
    }
    let cast = x.op("tensor.cast", &[]).emit_as(ty);
    x.graph.edit(|builder| builder.set_type(cast.value, ty));
    cast
}

/// Casts the new results whose sizes are known to the op's own open types, lest they be given these.
pub fn as_declared(site: Site, results: Vec<Value>) -> Vec<Value> {
    let declared = |(value, ty): (Value, Type)| {
        let result = site.expr(value);
        let is_new = result.producer().is_some_and(|it| it.op.index() > site.op.index());
        let knows_more = is_open(ty) && result.ty().is_static() && result.element() == ty.element();
        if is_new && knows_more && result.as_tensor().is_none() {
            retyped(result, ty).value
        } else {
            value
        }
    };
    if results.len() != site.types().len() {
        return results;
    }
    results.into_iter().zip(site.types()).map(declared).collect()
}

fn extents(count: Option<usize>) -> Type {
    Type::tensor(&[count.map_or(DYNAMIC, |count| count as i64)], Type::INDEX)
}

fn length(shape: Expr) -> Option<usize> {
    shape.ty().dim(0).map(|count| count as usize)
}

pub fn shape_of(x: Expr) -> Expr {
    x.op("shape.shape_of", &[]).emit_as(extents(x.rank()))
}

pub fn broadcast_shapes<'g>(shapes: &[Expr<'g>]) -> Expr<'g> {
    let rank = shapes.iter().filter_map(|&shape| length(shape)).max();
    shapes[0].op("shape.broadcast", &shapes[1..]).emit_as(extents(rank))
}

pub fn join_shapes<'g>(front: Expr<'g>, back: Expr<'g>) -> Expr<'g> {
    let rank = length(front).zip(length(back)).map(|(a, b)| a + b);
    front.op("shape.concat", &[back]).emit_as(extents(rank))
}

/// Cuts each of `shapes` before the axis `at`, which may count from the end.
pub fn split_shapes<'g, const N: usize>(shapes: [Expr<'g>; N], at: i64) -> [[Expr<'g>; 2]; N] {
    let index = shapes[0].graph.op("arith.constant", &[]);
    let index = index.attr("value", Attr::Int(at, Type::INDEX)).emit_as(Type::INDEX);
    shapes.map(|shape| {
        let rank = length(shape).unwrap_or(0);
        let head = if at < 0 { rank.saturating_sub(-at as usize) } else { rank.min(at as usize) };
        let types = [head, rank - head].map(|count| extents(Some(count)));
        let parts = shape.op("shape.split_at", &[index]).emit_all(&types);
        [parts[0], parts[1]]
    })
}

/// The witness of a constraint such as `shape.cstr_eq`, or of several.
pub fn constraint<'g>(name: Name, operands: &[Expr<'g>]) -> Expr<'g> {
    operands[0].op(name, &operands[1..]).emit_as(witness())
}

/// What `body` makes, which may rely on the witness.
pub fn assuming<'g>(witness: Expr<'g>, ty: Type, body: impl FnOnce() -> Expr<'g>) -> Expr<'g> {
    witness
        .op("shape.assuming", &[])
        .region(&[], "shape.assuming_yield", |_| vec![body()])
        .emit_as(ty)
}

/// Puts the axes of `x` at `axes` of `shape`, of which `sizes` holds all sizes.
pub fn spread_to<'g>(x: Expr<'g>, axes: &[i64], sizes: Expr, shape: &[i64]) -> Expr<'g> {
    let draft = x.hlo("dynamic_broadcast_in_dim", &[sizes]);
    draft.attr("broadcast_dimensions", list(axes)).emit_as(x.ty().with_shape(shape))
}

/// As [`spread_to`], to the last axes.
pub fn broadcast_to<'g>(x: Expr<'g>, sizes: Expr, shape: &[i64]) -> Expr<'g> {
    let first = shape.len().saturating_sub(x.rank().unwrap_or(0));
    spread_to(x, &(first as i64..shape.len() as i64).collect::<Vec<_>>(), sizes, shape)
}

/// Asserts that a shape is valid, which makes it a plain vector.
pub fn to_extents(shape: Expr) -> Expr {
    shape.op("shape.to_extent_tensor", &[]).emit_as(shape.ty())
}

/// Puts the axes of `x` at `axes` of the shape of `like`.
pub fn spread_like<'g>(x: Expr<'g>, axes: &[i64], like: Expr<'g>) -> Option<Expr<'g>> {
    Some(spread_to(x, axes, to_extents(shape_of(like)), like.shape()?))
}

/// `number` in the type of `like`.
pub fn filled_like(like: Expr, number: f64) -> Option<Expr> {
    match like.ty().is_static() {
        true => filled(like.graph, like.ty(), Scalar::Float(number)),
        false => spread_like(like.scalar(number), &[], like),
    }
}

/// As [`filled_like`], but left to `chlo` where that can hold the number.
pub fn constant_like(like: Expr, number: f64) -> Option<Expr> {
    let (element, _) = (like.element(), like.rank()?);
    let value = match *element.kind() {
        TypeKind::Float(kind) => Attr::Float(Real(kind.round(number)), element),
        TypeKind::Int(2.., _) => Attr::Int(number as i64, element),
        _ => return filled_like(like, number),
    };
    Some(like.op("chlo.constant_like", &[]).attr("value", value).emit_as(like.ty()))
}

fn shapes<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let shape = |(x, ty): (Expr<'g>, Type)| {
        require!(ty.rank() == Some(1) && x.ty().dialect_name().is_none());
        Some(match x.static_shape() {
            Some(sizes) => site
                .graph
                .constant(tfmill_ir::Tensor::vector(sizes.to_vec()).cast(ty.dtype()?).ok()?),
            None => shape_of(x).op("arith.index_cast", &[]).emit_as(ty),
        })
    };
    site.operands().into_iter().zip(site.types()).map(shape).collect()
}

fn common_shape(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    let ranks = [a.ty().dim(0)?, b.ty().dim(0)?];
    let rank = ranks[0].max(ranks[1]);
    let [a, b] = [(a, ranks[0]), (b, ranks[1])].map(|(x, own)| x.pad(&[(rank - own, 0)], 1.0));
    Some(a.equal(1.0).select(b, a))
}

/// `min(max(x, n), n)` is how `tf.math.bincount` asks for `n` bins.
fn pinned_size(site: Site) -> Option<Expr> {
    let mut operands =
        site.inputs::<2>().filter(|_| site.ty().is_int() && site.ty().rank() == Some(0))?;
    operands.sort_by_key(|it| it.as_int().is_none());
    let [most, raised] = operands;
    let raised = ["tf.Maximum", "chlo.broadcast_maximum", "stablehlo.maximum"]
        .into_iter()
        .find_map(|name| raised.made_by::<2>(name))?;
    let least = raised.into_iter().find_map(|it| it.as_int())?;
    (least >= most.as_int()?).then_some(most)
}
