//! Special functions, from their series, continued fractions and asymptotic expansions. Each is
//! summed until it has the precision of its type, and halves are computed in single precision.

use crate::loops::while_any;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, SQRT_2, TAU};
use tfmill_hlo_passes::build::{HloExpr, accumulator};
use tfmill_ir::{Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.BesselI0" | "tf.BesselI0e" | "tf.BesselI1" | "tf.BesselI1e" => bessel,
    "tf.Betainc" => |site| real(site, |[a, b, x]| incomplete_beta(a, b, x)),
    "tf.Digamma" => |site| real(site, |[x]| digamma(x)),
    "tf.Erf" | "tf.Erfc" => double_erf,
    "tf.Erfinv" => |site| real(site, |[y]| y.sign() * inverse_erf(y.abs(), 1.0 - y.abs())),
    "tf.Igamma" => |site| real(site, |[a, x]| incomplete_gamma(a, x, log_gamma(a))[0]),
    "tf.Igammac" => |site| real(site, |[a, x]| incomplete_gamma(a, x, log_gamma(a))[1]),
    "tf.Ndtri" => |site| real(site, |[p]| normal_quantile(p)),
    "tf.Polygamma" => |site| real(site, |[n, x]| polygamma(n, x)),
    "tf.Zeta" => |site| real(site, |[s, q]| zeta(s, q)),
];

/// A sum that needs more terms gives NaN.
const MOST_TERMS: i64 = 20_000;

/// The Bernoulli numbers of even index, from the second.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// From here on, an expansion in [`BERNOULLI`] has double precision.
const FAR: f64 = 10.0;

/// Applies a formula to the operands, in one shape and in at least single precision.
fn real<'g, const N: usize>(
    site: Site<'g>,
    formula: impl FnOnce([Expr<'g>; N]) -> Expr<'g>,
) -> Option<Expr<'g>> {
    let (mut operands, element) = (site.inputs::<N>()?, site.ty().element());
    require!(element.is_float());
    let shape = (operands.iter())
        .try_fold(Vec::new(), |sum, x| shape::broadcast(&sum, x.static_shape()?).ok())?;
    for operand in &mut operands {
        *operand = operand.cast(accumulator(element)).broadcast(&shape)?;
    }
    Some(formula(operands).cast(element))
}

pub fn epsilon(x: Expr) -> f64 {
    if x.element() == Type::F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

fn where_is<'g>(condition: Expr<'g>, number: f64, otherwise: Expr<'g>) -> Expr<'g> {
    condition.select(otherwise.scalar(number), otherwise)
}

fn is_whole(x: Expr) -> Expr {
    x.floor().equal(x)
}

fn log_gamma(x: Expr) -> Expr {
    x.apply("tf.Lgamma", &[])
}

/// Steps up to where the expansion holds, after reflecting what is negative.
fn digamma(x: Expr) -> Expr {
    let is_reflected = x.less_equal(0.0);
    let near = is_reflected.select(1.0 - x, x);
    let far = near + FAR;
    let steps = (1..FAR as i32).fold(1.0 / near, |sum, step| sum + 1.0 / (near + f64::from(step)));
    let weights = (0..BERNOULLI.len()).rev().map(|k| BERNOULLI[k] / (2 * k + 2) as f64);
    let tail = (1.0 / (far * far)).polynomial(&weights.chain([0.0]).collect::<Vec<_>>());
    let direct = far.log() - 0.5 / far - tail - steps;
    let reflected = direct - PI / ((x - x.apply("tf.Round", &[])) * PI).apply("tf.Tan", &[]);
    is_reflected.select(where_is(is_whole(x), f64::NAN, reflected), direct)
}

/// The sum of `(q + k)^-s`: the first terms one by one, and the rest by Euler and Maclaurin.
fn zeta<'g>(s: Expr<'g>, q: Expr<'g>) -> Expr<'g> {
    let is_near = |z: Expr<'g>| z.less(s + FAR);
    let zero = q.apply("tf.ZerosLike", &[]);
    let [is_open, far, head] =
        while_any(MOST_TERMS, [is_near(q), q, zero], |_, [is_open, z, sum]| {
            let next = is_open.select(z + 1.0, z);
            [is_near(next), next, is_open.select(sum + z.pow(-s), sum)]
        });
    let power = far.pow(-s);
    let (mut sum, mut term) = (head + power * (far / (s - 1.0) + 0.5), power * s / far * 0.5);
    for (k, bernoulli) in (1..).map(|k| f64::from(2 * k)).zip(BERNOULLI) {
        sum = sum + term * bernoulli;
        term = term * ((s + (k - 1.0)) / far) * ((s + k) / far) / ((k + 1.0) * (k + 2.0));
    }
    let is_pole = q.less_equal(0.0) & is_whole(q);
    let is_undefined = is_open | s.less(1.0) | (is_pole & !is_whole(s * 0.5));
    where_is(s.equal(1.0), f64::INFINITY, where_is(is_undefined, f64::NAN, sum))
}

fn polygamma<'g>(n: Expr<'g>, x: Expr<'g>) -> Expr<'g> {
    let sign = n.floor_mod(2.0) * 2.0 - 1.0;
    let higher = sign * log_gamma(n + 1.0).exp() * zeta(n.max(1.0) + 1.0, x);
    where_is(n.less(0.0) | !is_whole(n), f64::NAN, n.equal(0.0).select(digamma(x), higher))
}

/// `b0 + a1 / (b1 + a2 / (b2 + ...))` by Lentz's method, where it is `wanted`. `terms` gives `a`
/// and `b` for an index.
fn continued_fraction<'g>(
    wanted: Expr<'g>,
    first: Expr<'g>,
    terms: impl FnOnce(Expr<'g>) -> [Expr<'g>; 2],
) -> Expr<'g> {
    let nonzero = |x: Expr<'g>| where_is(x.equal(0.0), epsilon(x).powi(3), x);
    let initial = [wanted, nonzero(first), nonzero(first), first.apply("tf.ZerosLike", &[])];
    let [is_open, value, ..] = while_any(MOST_TERMS, initial, |turn, [is_open, value, c, d]| {
        let [a, b] = terms(turn.cast(value.element()) + 1.0);
        let (c, d) = (nonzero(b + a / c), 1.0 / nonzero(b + a * d));
        let change = c * d;
        let goes_on = is_open & (change - 1.0).abs().greater(2.0 * epsilon(value));
        [goes_on, is_open.select(value * change, value), c, d]
    });
    where_is(is_open, f64::NAN, value)
}

/// The regularized lower and upper functions. The one that may be small is computed directly.
fn incomplete_gamma<'g>(a: Expr<'g>, x: Expr<'g>, log_gamma: Expr<'g>) -> [Expr<'g>; 2] {
    let is_low = x.less(a + 1.0);
    let first = 1.0 / a;
    let [is_open, _, series] =
        while_any(MOST_TERMS, [is_low, first, first], |turn, [is_open, term, sum]| {
            let term = term * x / (a + (turn.cast(a.element()) + 1.0));
            [is_open & term.greater(sum * (epsilon(a) / 8.0)), term, sum + term]
        });
    let fraction =
        continued_fraction(!is_low, x + 1.0 - a, |k| [k * (a - k), x + (k * 2.0 + 1.0) - a]);
    let scale = (a * x.log() - x - log_gamma).exp();
    let lower = scale * where_is(is_open, f64::NAN, series);
    let upper = where_is(x.equal(f64::INFINITY), 0.0, scale / fraction);
    [is_low.select(lower, 1.0 - upper), is_low.select(1.0 - lower, upper)]
        .map(|result| where_is(a.less_equal(0.0), f64::NAN, result))
}

/// The fraction converges below the mean, and `I(a, b, x) = 1 - I(b, a, 1 - x)`.
fn incomplete_beta<'g>(a: Expr<'g>, b: Expr<'g>, x: Expr<'g>) -> Expr<'g> {
    let is_high = x.greater((a + 1.0) / (a + b + 2.0));
    let scale =
        (a * x.log() + b * (-x).log1p() + log_gamma(a + b) - log_gamma(a) - log_gamma(b)).exp();
    let (a, b, x) = (is_high.select(b, a), is_high.select(a, b), is_high.select(1.0 - x, x));
    let (is_valid, one) = (a.min(b).greater(0.0), x.apply("tf.OnesLike", &[]));
    let fraction = continued_fraction(is_valid, one, |k| {
        let m = (k * 0.5).floor();
        let numerator = is_whole(k * 0.5).select(m * (b - m), -(a + m) * (a + b + m));
        [numerator * x / ((a + (k - 1.0)) * (a + k)), one]
    });
    let share = scale / (a * fraction);
    where_is(!is_valid, f64::NAN, is_high.select(1.0 - share, share))
}

/// The shared rule is fitted to single precision.
fn double_erf(site: Site) -> Option<Expr> {
    require!(site.ty().element() == Type::F64);
    real(site, |[x]| {
        let half = x.apply("tf.ZerosLike", &[]) + 0.5;
        let [lower, upper] = incomplete_gamma(half, x * x, x.scalar(PI.sqrt().ln()));
        match site.name() {
            // The square of a small number could underflow.
            "tf.Erf" => x.abs().less(f64::EPSILON).select(x * FRAC_2_SQRT_PI, x.sign() * lower),
            _ => x.less(0.0).select(lower + 1.0, upper),
        }
    })
}

/// The constant of Winitzki's approximation, which is within 0.2% of the inverse.
const WINITZKI: f64 = 0.147;

/// Where `erf` is `share` and `erfc` is `rest`. The smaller of them has all its digits.
fn inverse_erf<'g>(share: Expr<'g>, rest: Expr<'g>) -> Expr<'g> {
    let logarithm = (rest * (share + 1.0)).log().min(0.0);
    let middle = logarithm * 0.5 + 2.0 / (PI * WINITZKI);
    let mut x = ((middle * middle - logarithm / WINITZKI).sqrt() - middle).max(0.0).sqrt();
    let is_small = share.less(0.5);
    x = share.less(0.1).select(share / FRAC_2_SQRT_PI, x);
    // Each of Halley's steps triples the digits, but far out the guess is off by a factor in `rest`.
    for _ in 0..if x.element() == Type::F64 { 5 } else { 3 } {
        let excess =
            is_small.select(x.apply("tf.Erf", &[]) - share, rest - x.apply("tf.Erfc", &[]));
        let step = excess * (x * x).exp() / FRAC_2_SQRT_PI;
        x = x - step / (x * step + 1.0);
    }
    where_is(rest.equal(0.0), f64::INFINITY, x)
}

fn normal_quantile(p: Expr) -> Expr {
    let centered = p * 2.0 - 1.0;
    centered.sign() * inverse_erf(centered.abs(), p.min(1.0 - p) * 2.0) * SQRT_2
}

/// The modified functions of the first kind, by the power series up to where the asymptotic one is
/// as precise. Both are nested, as `1 + r1 (1 + r2 (...))`, since their coefficients would underflow.
fn bessel<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let order = f64::from(site.name().contains('1'));
    real(site, |[x]: [Expr<'g>; 1]| {
        let (far, terms) = if x.element() == Type::F64 { (20, 40) } else { (10, 20) };
        let size = x.abs();
        let nested = |base: Expr<'g>, count: i32, ratio: &dyn Fn(f64) -> f64| {
            (1..=count).rev().fold(x.scalar(1.0), |inner, k| base * ratio(k.into()) * inner + 1.0)
        };
        let series = nested(x * x, terms, &|k| 0.25 / (k * (k + order)));
        let series = if order == 0.0 { series } else { series * size * 0.5 } * (-size).exp();
        let expansion =
            nested(1.0 / size, far, &|k| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k));
        let scaled = size.less(f64::from(far)).select(series, expansion * (size * TAU).rsqrt());
        let scaled = if order == 0.0 { scaled } else { scaled * x.sign() };
        if site.name().ends_with('e') { scaled } else { scaled * size.exp() }
    })
}
