//! Ops that work on each element alone.

use crate::layout::{Broadcast, aligned};
use crate::site::{HloSite, splat};
use tfmill_ir::{Attr, Name, Scalar, Tensor, Type, TypeKind, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "constant" | "chlo.constant" => constant,
    "abs" | "bitcast_convert" | "ceil" | "convert" | "cosine" | "exponential"
    | "exponential_minus_one" | "floor" | "imag" | "is_finite" | "log" | "log_plus_one" | "logistic"
    | "negate" | "real" | "round_nearest_even" | "rsqrt" | "sign" | "sine" | "sqrt" | "tan" | "tanh"
    | "chlo.acos" | "chlo.acosh" | "chlo.asin" | "chlo.asinh" | "chlo.atan" | "chlo.atanh"
    | "chlo.conj" | "chlo.cosh" | "chlo.digamma" | "chlo.erf" | "chlo.erfc" | "chlo.is_inf"
    | "chlo.lgamma" | "chlo.sinh" | "chlo.square" | "chlo.tan" => unary,
    "add" | "and" | "atan2" | "complex" | "divide" | "maximum" | "minimum" | "multiply" | "or"
    | "power" | "remainder" | "shift_left" | "shift_right_arithmetic" | "shift_right_logical"
    | "subtract" | "xor" | "chlo.broadcast_add" | "chlo.broadcast_and" | "chlo.broadcast_atan2"
    | "chlo.broadcast_complex" | "chlo.broadcast_divide" | "chlo.broadcast_maximum"
    | "chlo.broadcast_minimum" | "chlo.broadcast_multiply" | "chlo.broadcast_or"
    | "chlo.broadcast_power" | "chlo.broadcast_remainder" | "chlo.broadcast_shift_left"
    | "chlo.broadcast_shift_right_arithmetic" | "chlo.broadcast_subtract"
    | "chlo.broadcast_xor" => binary,
    "compare" | "chlo.broadcast_compare" => compare,
    "select" | "chlo.broadcast_select" => select,
    "cbrt" => cube_root,
    "clamp" => clamp,
    "not" => not,
    "popcnt" => population_count,
    "round_nearest_afz" => round_away_from_zero,
];

pub const COMPLETING: &[Rule] = lowerings![
    "convert" => needless_convert,
    "divide" | "remainder" => total_division,
    "remainder" => narrow_remainder,
];

fn constant(site: Site) -> Option<Expr> {
    let value: Attr = site.get("value")?;
    Some(site.graph.op("tf.Const", &[]).attr("value", value).emit_as(site.ty()))
}

const UNARY: &[(Name, Name)] = &[
    ("bitcast_convert", "tf.Bitcast"),
    ("convert", "tf.Cast"),
    ("cosine", "tf.Cos"),
    ("exponential", "tf.Exp"),
    ("exponential_minus_one", "tf.Expm1"),
    ("is_finite", "tf.IsFinite"),
    ("is_inf", "tf.IsInf"),
    ("log_plus_one", "tf.Log1p"),
    ("logistic", "tf.Sigmoid"),
    ("negate", "tf.Neg"),
    ("round_nearest_even", "tf.Round"),
    ("sine", "tf.Sin"),
];

fn unary(site: Site) -> Option<Expr> {
    let ([x], mnemonic) = (site.inputs()?, site.mnemonic().trim_start_matches("chlo."));
    let name = match (mnemonic, x.ty().is_complex()) {
        ("abs", true) => "tf.ComplexAbs",
        ("negate", _) if x.ty().is_unsigned() => return Some(0.0 - x),
        ("sign", _) if x.ty().is_unsigned() => return Some(x.min(1.0)),
        ("real", false) => return Some(x),
        ("imag", false) => "tf.ZerosLike",
        _ => match UNARY.iter().find(|entry| entry.0 == mnemonic) {
            Some(entry) => entry.1,
            // The rest have the same name but for a capital.
            None => {
                tfmill_ir::intern(&format!("tf.{}{}", mnemonic[..1].to_uppercase(), &mnemonic[1..]))
            }
        },
    };
    Some(x.op(name, &[]).emit_as(site.ty()))
}

/// The `tf` op for a binary op on these elements.
pub fn binary_name(mnemonic: &str, element: Type) -> Option<Name> {
    Some(match (mnemonic, element == Type::BOOL) {
        ("and" | "multiply" | "minimum", true) => "tf.LogicalAnd",
        ("or" | "add" | "maximum", true) => "tf.LogicalOr",
        ("xor", true) => "tf.NotEqual",
        ("add", _) => "tf.AddV2",
        ("and", _) => "tf.BitwiseAnd",
        ("atan2", _) => "tf.Atan2",
        ("complex", _) => "tf.Complex",
        ("divide", _) => "tf.Div",
        ("maximum", _) => "tf.Maximum",
        ("minimum", _) => "tf.Minimum",
        ("multiply", _) => "tf.Mul",
        ("or", _) => "tf.BitwiseOr",
        ("power", _) => "tf.Pow",
        ("remainder", _) if element.is_float() || [Type::I32, Type::I64].contains(&element) => {
            "tf.Mod"
        }
        ("shift_left", _) => "tf.LeftShift",
        ("shift_right_arithmetic", _) if !element.is_unsigned() => "tf.RightShift",
        ("shift_right_logical", _) if element.is_unsigned() => "tf.RightShift",
        ("subtract", _) => "tf.Sub",
        ("xor", _) => "tf.BitwiseXor",
        _ => return None,
    })
}

/// The operands for a `tf` op, which broadcasts by itself as long as one has the whole shape.
pub fn aligned_operands<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let operands = site.operands();
    if site.name().starts_with("chlo.") {
        let axes = site.ints("broadcast_dimensions").unwrap_or_default();
        let rank = site.ty().rank().unwrap_or(0) as i64;
        return axes.iter().copied().eq(rank - axes.len() as i64..rank).then_some(operands);
    }
    let sources: Vec<_> = operands.iter().map(|&x| Broadcast::behind(x)).collect();
    let is_whole = |index: usize| operands[index].rank() == site.ty().rank();
    let unbroadcast = (0..operands.len()).find(|&it| is_whole(it) && sources[it].is_none());
    let kept = unbroadcast.or((0..operands.len()).find(|&it| is_whole(it)))?;
    let operand = |(index, source): (usize, Option<Broadcast<'g>>)| {
        source.filter(|_| index != kept).and_then(aligned).unwrap_or(operands[index])
    };
    Some(sources.into_iter().enumerate().map(operand).collect())
}

fn binary(site: Site) -> Option<Expr> {
    let [mut a, mut b] = aligned_operands(site)?[..] else { return None };
    let mnemonic = site.mnemonic().trim_start_matches("chlo.broadcast_");
    if matches!(mnemonic, "maximum" | "minimum") && a.as_tensor().is_some() {
        (a, b) = (b, a);
    }
    Some(a.op(binary_name(mnemonic, a.element())?, &[b]).emit_as(site.ty()))
}

fn compare(site: Site) -> Option<Expr> {
    let [a, b] = aligned_operands(site)?[..] else { return None };
    require!(!is_total_order(site));
    compared(site, a, b)
}

pub fn is_total_order(site: Site) -> bool {
    site.keyword("compare_type").as_deref() == Some("TOTALORDER")
}

/// Compares `a` and `b` in the direction of `site`.
pub fn compared<'g>(site: Site<'g>, a: Expr<'g>, b: Expr<'g>) -> Option<Expr<'g>> {
    let name = match &*site.keyword("comparison_direction")? {
        "EQ" => return Some(a.equal(b)),
        "NE" => return Some(a.not_equal(b)),
        "GE" => "tf.GreaterEqual",
        "GT" => "tf.Greater",
        "LE" => "tf.LessEqual",
        "LT" => "tf.Less",
        _ => return None,
    };
    let [a, b] = [a, b].map(|x| if x.element() == Type::BOOL { x.cast(Type::I32) } else { x });
    Some(a.apply(name, &[b]))
}

fn select(site: Site) -> Option<Expr> {
    let operands = aligned_operands(site)?;
    let is_same = |(new, old): (&Expr, Expr)| new.value == old.value;
    let is_plain = site.mnemonic() == "select" && operands.iter().zip(site.operands()).all(is_same);
    Some(
        site.graph
            .op(if is_plain { "tf.Select" } else { "tf.SelectV2" }, &operands)
            .emit_as(site.ty()),
    )
}

fn clamp(site: Site) -> Option<Expr> {
    let [low, x, high] = aligned_operands(site)?[..] else { return None };
    Some(x.max(low).min(high))
}

fn cube_root(site: Site) -> Option<Expr> {
    site.inputs().map(|[x]| x.sign() * x.abs().pow(1.0 / 3.0))
}

/// Adding a half before flooring would round 0.49999997 up.
fn round_away_from_zero(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let (size, whole) = (x.abs(), x.abs().floor());
    Some(x.sign() * (whole + (size - whole).greater_equal(0.5).cast(x.element())))
}

fn not(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    if x.element() == Type::BOOL {
        return Some(!x);
    }
    Some(x.apply("tf.BitwiseXor", &[all_bits(x)?]))
}

fn all_bits(like: Expr) -> Option<Expr> {
    Some(like.graph.constant(Tensor::splat(like.ty().dtype()?, &[], Scalar::Int(-1)).ok()?))
}

fn population_count(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    Some(x.op("tf.PopulationCount", &[]).emit_as(x.ty().with_element(Type::U8)).cast(x.element()))
}

fn needless_convert(site: Site) -> Option<Expr> {
    site.inputs().map(|[x]| x).filter(|x| x.element() == site.ty().element())
}

/// XLA defines what `tf` fails on: `a / 0` has all bits set, and the least integer over -1 is
/// itself. The remainders follow from that.
fn total_division(site: Site) -> Option<Expr> {
    let ([a, b], element) = (site.inputs()?, site.ty().element());
    let &TypeKind::Int(bits @ 2.., _) = element.kind() else { return None };
    require!(splat(b).is_none_or(|divisor| divisor == 0.0 || divisor == -1.0));
    let is_zero = b.equal(0.0);
    let is_undefined = match element.is_unsigned() {
        true => is_zero,
        false => is_zero | (b.equal(-1.0) & a.equal(-f64::from(bits - 1).exp2())),
    };
    let divisor = is_undefined.select(b.scalar(1.0), b);
    Some(match site.mnemonic() {
        "divide" => is_zero.select(all_bits(a)?, a / divisor),
        _ => is_zero.select(a, remainder(a, divisor)?),
    })
}

fn narrow_remainder(site: Site) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    require!(binary_name("remainder", a.element()).is_none());
    remainder(a, b)
}

/// `tf.Mod` takes only `i32` and `i64` of the integers.
fn remainder<'g>(a: Expr<'g>, b: Expr<'g>) -> Option<Expr<'g>> {
    require!(a.element() != Type::U64);
    let wide = if [Type::U32, Type::I64].contains(&a.element()) { Type::I64 } else { Type::I32 };
    Some(a.cast(wide).apply("tf.Mod", &[b.cast(wide)]).cast(a.element()))
}
