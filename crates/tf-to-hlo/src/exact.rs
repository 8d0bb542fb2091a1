//! Keeps XLA's simplifier from the rewrites that would visibly change TensorFlow's results.

use tfmill_hlo::mnemonic;
use tfmill_hlo_passes::build::HloExpr;
use tfmill_ir::{Ir, Op, OpState, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site};

pub const CENTERING: &[Rule] = lowerings!["stablehlo.batch_norm_inference" => centered];

/// These come last, when all that follows a quotient is StableHLO too.
pub const QUOTIENTS: &[Rule] = rules!["stablehlo.divide" => shield_quotient];

/// How many ops after a quotient its rounding is looked for.
const MOST_STEPS: usize = 6;

/// XLA scales before it subtracts the mean, which loses the digits of data far from zero.
fn centered<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let [x, scale, offset, mean, variance] = site.inputs()?;
    let (shape, axis) = (x.static_shape()?, site.get("feature_index")?);
    let factor = scale * (variance + site.get::<f64>("epsilon")?).rsqrt();
    let spread = |vector: Expr<'g>| vector.spread(&[axis], shape);
    Some((x - spread(mean)?) * spread(factor)? + spread(offset)?)
}

/// XLA multiplies by the reciprocal of a constant and merges nested quotients. That is off by a
/// last digit only, but `floor(41 / 41)` becomes 0.
fn shield_quotient(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ([a, b], quotient) = (rw.inputs(op)?, rw.result(op)?);
    let is_quotient = |value| rw.defined_by(value, "stablehlo.divide").is_some();
    let is_rewritten = is_quotient(a) || is_quotient(b) || lacks_reciprocal(rw, b);
    require!(rw.ty(quotient).is_float() && is_rewritten && gets_rounded(rw, quotient, MOST_STEPS));
    let barrier =
        OpState::of("stablehlo.optimization_barrier", &[a, b]).results(&rw.types(&[a, b]));
    let barrier = rw.build(barrier);
    let shielded = rw.results(barrier).to_vec();
    rw.set_operands(op, &shielded);
    Some(())
}

/// Whether this is a constant other than a power of two.
fn lacks_reciprocal(ir: &Ir, value: Value) -> bool {
    let broadcast = ir.defined_by(value, "stablehlo.broadcast_in_dim");
    let value = broadcast.and_then(|it| ir.operand(it, 0)).unwrap_or(value);
    let is_power_of_two = |number: f64| number.abs().log2().fract() == 0.0;
    ir.constant_attr(value).is_some() && !ir.const_splat(value).is_some_and(is_power_of_two)
}

fn gets_rounded(ir: &Ir, value: Value, steps: usize) -> bool {
    let rounds = |user: Op| match (mnemonic(ir, user), ir.result(user)) {
        ("ceil" | "floor", _) => true,
        ("convert", Some(result)) if ir.ty(result).is_int() => true,
        (
            "add"
            | "broadcast_in_dim"
            | "clamp"
            | "convert"
            | "divide"
            | "maximum"
            | "minimum"
            | "multiply"
            | "optimization_barrier"
            | "reshape"
            | "subtract",
            _,
        ) => ir.results(user).iter().any(|&result| gets_rounded(ir, result, steps - 1)),
        _ => false,
    };
    steps > 0 && ir.users(value).any(rounds)
}
