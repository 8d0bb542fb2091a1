//! Ops whose kernels lack some integer type, in terms of ops that have it.

use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas![
    "tf.Abs" => |site| integer(site).map(|x| x.max(x.apply("tf.Neg", &[]))),
    "tf.ArgMax" => |site| position_of(site, "tf.Max"),
    "tf.ArgMin" => |site| position_of(site, "tf.Min"),
    "tf.Pack" => pack,
    "tf.Div" => long_div,
    "tf.FloorDiv" => long_floor_div,
    "tf.Relu" => |site| integer(site).map(|x| if x.ty().is_unsigned() { x } else { x.max(0.0) }),
    "tf.Relu6" => |site| integer(site).map(|x| x.max(0.0).min(6.0)),
    "tf.Sign" => |site| integer(site).map(|x| x.max(-1.0).min(1.0)),
    "tf.Split" => split,
    "tf.Unpack" => unpack,
];

fn integer(site: Site) -> Option<Expr> {
    site.operands().first().copied().filter(|x| {
        x.ty().is_int() && (!x.ty().is_unsigned() || site.name().starts_with("tf.Relu"))
    })
}

/// The first place that holds the extreme.
fn position_of<'g>(site: Site<'g>, extreme: &'static str) -> Option<Expr<'g>> {
    let [x, axis] = site.inputs().filter(|[x, _]| x.element() == Type::I64)?;
    let hits = x.apply("tf.Equal", &[x.reduce(extreme, axis, true)]).cast(Type::I32);
    Some(hits.op("tf.ArgMax", &[axis]).emit_as(site.ty()))
}

/// No kernel divides int64. Each round estimates in float32 what is left of the quotient, which
/// gains some 21 bits, while the remainder stays exact.
fn long_floor_div(site: Site) -> Option<Expr> {
    const ROUNDS: usize = 4;
    let [x, y] = site.inputs().filter(|[x, _]| x.element() == Type::I64)?;
    let divisor = y.cast(Type::F32);
    let estimate =
        |rest| (Expr::cast(rest, Type::F32) / divisor).apply("tf.Round", &[]).cast(Type::I64);
    let quotient =
        (1..ROUNDS).fold(estimate(x), |quotient, _| quotient + estimate(x - quotient * y));
    let rest = x - quotient * y;
    let rounded_up = rest.apply("tf.FloorMod", &[y]).apply("tf.NotEqual", &[rest]);
    Some(quotient - rounded_up.cast(Type::I64))
}

/// Towards zero: a negative quotient that is not whole goes up again.
fn long_div(site: Site) -> Option<Expr> {
    let [x, y] = site.inputs().filter(|[x, _]| x.element() == Type::I64)?;
    let floor = x.floor_div(y);
    Some(floor + (floor.less(0.0) & x.not_equal(floor * y)).cast(Type::I64))
}

fn split(site: Site) -> Option<Vec<Expr>> {
    let [axis, x] = site.inputs()?;
    let types = site.types();
    let size = site.graph.size(x.size(shape::axis(axis.as_int()?, x.rank()?).ok()? as i64));
    let part = size.apply("tf.FloorDiv", &[site.graph.int(types.len() as i64)]);
    Some(x.op("tf.SplitV", &[site.graph.pack(&vec![part; types.len()], 0), axis]).emit_all(&types))
}

fn pack(site: Site) -> Option<Expr> {
    let axis: i64 = site.get("axis")?;
    let parts: Vec<Expr> = site.operands().iter().map(|x| x.expand_dims(axis)).collect();
    Some(site.graph.concat(&parts, site.graph.int(axis)))
}

fn unpack(site: Site) -> Option<Vec<Expr>> {
    let [x] = site.inputs()?;
    require!(x.rank()? > 0);
    let axis = shape::axis(site.get("axis")?, x.rank()?).ok()? as i64;
    Some((0..site.types().len() as i64).map(|index| x.at(axis, index)).collect())
}
