//! Functions that exist to keep the digits of small results, which their plain formulas round away.
//!
//! The logarithm of a number near one is no help: XNNPACK's is only within 2e-7 of it.

use tfmill_ir::Type;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) static RULES: &[Rule] = formulas![
    "tf.Expm1" => |site| single(site).map(|x| (x * 0.5).tanh() * (x.exp() + 1.0)),
    "tf.Log1p" => |site| single(site).map(log1p),
    "tf.Softplus" => |site| single(site).map(softplus),
];

/// Below this, `x / (1 + x / 2)` is nearer to `log(1 + x)` than the logarithm is: within 1e-5 of it.
const SMALL: f64 = 0.01;
/// More than the rounding of a sigmoid near one and the error of its logarithm together.
const LOGARITHM_ERROR: f64 = 4e-7;
/// From here on a sigmoid is one. XNNPACK's turns to NaN beyond 4e26.
const SATURATED: f64 = 32.0;

fn single(site: Site) -> Option<Expr> {
    site.inputs().map(|[x]| x).filter(|x| x.element() == Type::F32)
}

fn log1p(x: Expr) -> Expr {
    // Not as a sum, which canonicalization would turn back.
    // The maximum restores an infinity, which the difference may have lost.
    x.abs().less(SMALL).select(x / (x * 0.5 + 1.0), (x - -1.0).max(x).log())
}

/// Far left, two terms of the series in `exp(x)` do. Both forms lie below the function, so the
/// greater is the nearer, and no select keeps a delegate from taking the layer whole.
fn softplus(x: Expr) -> Expr {
    let plain = x.apply("tf.Relu", &[]) - x.abs().min(SATURATED).apply("tf.Sigmoid", &[]).log();
    let small = x.exp();
    (plain - LOGARITHM_ERROR).max(small * (small * -0.5 + 1.0))
}
