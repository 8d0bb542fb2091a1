//! The formulas by which JAX spells out what `tf` has one op for.

use crate::pattern::{Bindings, matching};
use crate::site::{HloSite, producer, splat};
use tfmill_ir::require;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "select" => round,
    "select" => floor_mod,
    "round_nearest_afz" => |site| floor_division(site).map(|[a, b]| a.floor_div(b)),
    "floor" => floor_of_quotient,
    "maximum" => maximum_with_lowest,
];

/// JAX's `//` takes the remainder off first, so that 1 // 0.1 is 9, where `tf.FloorDiv` gives 10.
pub const COMPLETING: &[Rule] = lowerings![
    "round_nearest_afz" => |site| {
        floor_division(site).map(|[a, b]| ((a - a.floor_mod(b)) / b).apply("tf.Round", &[]))
    },
];

fn result(site: Site) -> Option<Expr> {
    site.results().first().copied()
}

fn round(site: Site) -> Option<Expr> {
    let is_odd = "EQ(subtract(low,multiply(floor(multiply(x,0.5)),2)),1)";
    let goes_up = format!("or(GT(part=subtract(x,low=floor(x)),0.5),and(EQ(part,0.5),{is_odd}))");
    let found = matching(&format!("select({goes_up},add(low,1),low)"), result(site)?)?;
    Some(found.get("x")?.apply("tf.Round", &[]))
}

/// Whether every element of a constant, which may have been broadcast, is above zero.
fn is_positive(x: Expr) -> bool {
    let source = producer(x, "broadcast_in_dim").map_or(x, |site| site.operands()[0]);
    let values = source.as_tensor().filter(|it| it.len() <= 1 << 16).and_then(|it| it.to_f64s());
    splat(x).map(|it| vec![it]).or(values).is_some_and(|it| it.iter().all(|&value| value > 0.0))
}

/// Matches `general`, or else `simplified` if the divisor `b` is positive.
fn with_divisor<'g>(site: Site<'g>, general: &str, simplified: &str) -> Option<Bindings<'g>> {
    let root = result(site)?;
    let positive = || matching(simplified, root).filter(|it| it.get("b").is_some_and(is_positive));
    matching(general, root).or_else(positive)
}

fn floor_mod(site: Site) -> Option<Expr> {
    let formula =
        |wrong_sign| format!("select(and({wrong_sign},NE(r=remainder(a,b),0)),add(r,b),r)");
    let found = with_divisor(site, &formula("NE(LT(r,0),LT(b,0))"), &formula("LT(r,0)"))?;
    Some(found.get("a")?.floor_mod(found.get("b")?))
}

/// The dividend and the divisor.
fn floor_division(site: Site) -> Option<[Expr; 2]> {
    let found = ["add(q,-1)", "subtract(q,1)"].iter().find_map(|less| {
        let formula = |sign| {
            let is_above = format!("and(NE(r=remainder(a,b),0),NE({sign},sign(r)))");
            format!("round_nearest_afz(select({is_above},{less},q))")
        };
        with_divisor(site, &formula("sign(b)"), &formula("1"))
    })?;
    let (a, b, quotient) = (found.get("a")?, found.get("b")?, found.get("q")?);
    let by_reciprocal = || {
        let factor = found.matching("multiply(subtract(a,r),k)", quotient)?.get("k")?;
        (splat(factor)? * splat(b)? == 1.0).then_some(())
    };
    found.matching("divide(subtract(a,r),b)", quotient).map(drop).or_else(by_reciprocal)?;
    Some([a, b])
}

fn floor_of_quotient(site: Site) -> Option<Expr> {
    let division = site.operands().first()?.producer()?;
    require!(matches!(division.mnemonic(), "divide" | "chlo.broadcast_divide"));
    let [a, b] = crate::elementwise::aligned_operands(division)?[..] else { return None };
    Some(a.floor_div(b))
}

/// A softmax starts with `max(-inf, reduce_max(x))`.
fn maximum_with_lowest(site: Site) -> Option<Expr> {
    matching("maximum(-inf,x)", result(site)?)?.get("x")
}
