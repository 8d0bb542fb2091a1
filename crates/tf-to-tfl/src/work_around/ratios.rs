//! The float64 that dividing two integers brings, as in `8 / tf.shape(x)[1]`, where what becomes
//! of the quotient can be computed without it.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas!["tf.Cast" => leave_float64];

/// No formula on sizes is nested deeper.
const MOST_DEPTH: usize = 6;

fn leave_float64(cast: Site) -> Option<Expr> {
    let [x] = cast.inputs().filter(|[x]| x.element() == Type::F64 && x.as_tensor().is_none())?;
    match cast.ty().element() {
        element if element == Type::F32 => single(x, MOST_DEPTH),
        element if [Type::I32, Type::I64].contains(&element) => {
            let quotient = || fraction(x, MOST_DEPTH).map(|[a, b]| a / b);
            Some(whole(x, MOST_DEPTH).or_else(quotient)?.cast(element))
        }
        _ => None,
    }
}

/// `x` rounded to float32. Choosing among numbers commutes with rounding them, and one operation on
/// whole numbers is rounded once either way.
fn single(x: Expr, depth: usize) -> Option<Expr> {
    let depth = depth.checked_sub(1)?;
    if x.as_tensor().is_some() {
        return Some(x.cast(Type::F32));
    }
    let site = x.producer()?;
    match (site.name(), &site.operands()[..]) {
        ("tf.Cast", &[source]) => Some(source.cast(Type::F32)),
        ("tf.RealDiv" | "tf.Div" | "tf.Mul", &[a, b]) => {
            let operand = |x| Some(whole(x, depth).or(x.as_tensor().map(|_| x))?.cast(Type::F32));
            Some(operand(a)?.apply(site.name(), &[operand(b)?]))
        }
        ("tf.Maximum" | "tf.Minimum", &[a, b]) => {
            Some(single(a, depth)?.apply(site.name(), &[single(b, depth)?]))
        }
        ("tf.Max" | "tf.Min" | "tf.StridedSlice", &[source, ref rest @ ..]) => {
            Some(site.redo(site.name(), &[&[single(source, depth)?], rest].concat()).emit())
        }
        _ => Some(whole(x, depth)?.cast(Type::F32)),
    }
}

/// The dividend and the divisor of `x`, as integers of one type.
fn fraction(x: Expr, depth: usize) -> Option<[Expr; 2]> {
    let [a, b] = x.made_by("tf.RealDiv").or_else(|| x.made_by("tf.Div"))?;
    Some(alike(whole(a, depth)?, whole(b, depth)?))
}

fn alike<'g>(a: Expr<'g>, b: Expr<'g>) -> [Expr<'g>; 2] {
    if a.element() == b.element() { [a, b] } else { [a, b].map(|it| it.cast(Type::I64)) }
}

/// `x` as an integer, if it is sure to be whole. Arithmetic widens, lest it overflow.
fn whole(x: Expr, depth: usize) -> Option<Expr> {
    let depth = depth.checked_sub(1)?;
    if let Some(constant) = x.as_tensor() {
        require!(constant.to_f64s()?.into_iter().all(|it| f64::from(it as i32) == it));
        return Some(x.cast(Type::I32));
    }
    let site = x.producer()?;
    match (site.name(), &site.operands()[..]) {
        ("tf.Cast", &[source]) if source.ty().is_int() => {
            Some(source.cast(if source.fits_index() { Type::I32 } else { Type::I64 }))
        }
        ("tf.Floor", &[quotient]) => fraction(quotient, depth).map(|[a, b]| a.floor_div(b)),
        ("tf.Ceil", &[quotient]) => fraction(quotient, depth).map(|[a, b]| -(-a).floor_div(b)),
        ("tf.Maximum" | "tf.Minimum", &[a, b]) => {
            let [a, b] = alike(whole(a, depth)?, whole(b, depth)?);
            Some(a.apply(site.name(), &[b]))
        }
        ("tf.AddV2" | "tf.Sub" | "tf.Mul", &[a, b]) => {
            let [a, b] = [whole(a, depth)?, whole(b, depth)?].map(|it| it.cast(Type::I64));
            Some(a.apply(site.name(), &[b]))
        }
        _ => None,
    }
}
