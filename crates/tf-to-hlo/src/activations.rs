//! Activations and their gradients.

use crate::elementwise::is_numeric;
use crate::open_sizes::{constant_like, filled_like};
use tfmill_hlo_passes::build::HloExpr;
use tfmill_ir::require;
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Elu" => elu,
    "tf.EluGrad" => elu_gradient,
    "tf.LeakyRelu" | "tf.LeakyReluGrad" => leaky_relu,
    "tf.Relu" => |op| with_input(op, |x| x.scalar(0.0).max(x)),
    "tf.Relu6" => |op| with_input(op, |x| x.scalar(0.0).hlo("clamp", &[x, x.scalar(6.0)]).emit()),
    "tf.SigmoidGrad" => sigmoid_gradient,
    "tf.Softplus" => |op| with_input(op, |x| x.max(0.0) + (-x.abs()).exp().log1p()),
    "tf.Softsign" => softsign,
    "tf.SoftsignGrad" => softsign_gradient,
];

fn input(site: Site) -> Option<Expr> {
    site.inputs().map(|[x]| x).filter(|x| is_numeric(x.ty()) && x.rank().is_some())
}

fn with_input<'g>(site: Site<'g>, formula: fn(Expr<'g>) -> Expr<'g>) -> Option<Expr<'g>> {
    input(site).map(formula)
}

/// An op on operands of one shape.
fn alike<'g>(a: Expr<'g>, mnemonic: &str, b: Expr) -> Expr<'g> {
    a.hlo(mnemonic, &[b]).emit_as(a.ty())
}

fn elu(site: Site) -> Option<Expr> {
    let x = input(site)?;
    let is_positive = x.compare("GT", filled_like(x, 0.0)?);
    Some(is_positive.hlo("select", &[x, x.apply("tf.Expm1", &[])]).emit())
}

fn elu_gradient(site: Site) -> Option<Expr> {
    let [dy, y] = site.inputs().filter(|all| all.iter().all(|it| it.rank().is_some()))?;
    let is_positive = y.greater(0.0);
    Some(is_positive.hlo("select", &[dy, alike(dy, "multiply", y + 1.0)]).emit())
}

/// The activation scales its input where that is negative, and its gradient scales the one before.
fn leaky_relu(site: Site) -> Option<Expr> {
    let operands = site.operands();
    let (&scaled, &x) = (operands.first()?, operands.last()?);
    require!(scaled.rank().is_some());
    let (slope, zero) = (constant_like(x, site.get("alpha")?)?, constant_like(x, 0.0)?);
    let leaked = alike(scaled, "multiply", slope);
    Some(x.compare("GT", zero).hlo("select", &[scaled, leaked]).emit())
}

fn sigmoid_gradient(site: Site) -> Option<Expr> {
    let [y, dy] = site.inputs().filter(|all| all.iter().all(|it| it.ty().is_static()))?;
    let scaled = alike(dy, "multiply", y);
    Some(alike(scaled, "multiply", alike(filled_like(y, 1.0)?, "subtract", y)))
}

fn softsign(site: Site) -> Option<Expr> {
    let x = input(site)?;
    Some(alike(x, "divide", alike(filled_like(x, 1.0)?, "add", x.abs())))
}

fn softsign_gradient(site: Site) -> Option<Expr> {
    let [dy, x] = site.inputs().filter(|[_, x]| x.rank().is_some())?;
    let denominator = x.scalar(1.0) + x.abs();
    Some(dy / alike(denominator, "multiply", denominator))
}
