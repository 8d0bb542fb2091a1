//! `chlo`: its special functions, and its broadcasting spelled out.

use tfmill_hlo::attrs;
use tfmill_hlo_passes::build::{HloExpr, op};
use tfmill_ir::{intern, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rule, rules};
use tfmill_tf::expr::{Expr, Site, expand};
use tfmill_tf::formulas;

/// For a target that keeps `chlo`.
pub const FUNCTIONS: &[Rule] = formulas![
    "tf.Acos" | "tf.Acosh" | "tf.Asin" | "tf.Asinh" | "tf.Atan" | "tf.Atanh" | "tf.Cosh" | "tf.Digamma"
    | "tf.Erf" | "tf.Erfc" | "tf.Lgamma" | "tf.Sinh" => function,
];

pub const RULES: &[Rule] = rules![
    _ => |rw, root| {
        require!(rw.name(root).starts_with("chlo.broadcast_"));
        expand(rw, root, |site| Some(vec![broadcasting(site)?.value]))
    },
];

fn function(site: Site) -> Option<Expr> {
    let name = intern(&site.name().replace("tf.", "chlo.").to_lowercase());
    Some(site.graph.op(name, &site.operands()).emit_as(site.ty()))
}

fn broadcasting(site: Site) -> Option<Expr> {
    let (mnemonic, operands) = (site.name().strip_prefix("chlo.broadcast_")?, site.operands());
    tfmill_hlo::spec::lookup(&format!("stablehlo.{mnemonic}"))?;
    let whole =
        operands.iter().try_fold(Vec::new(), |sum, x| shape::broadcast(&sum, x.shape()?).ok())?;
    let axes = attrs::ints(&site.graph.ir(), site.op, "broadcast_dimensions").unwrap_or_default();
    require!(axes.iter().copied().eq(whole.len() as i64 - axes.len() as i64..whole.len() as i64));
    // An open size may be 1 in one operand only, unless they are the same value.
    require!(shape::is_static(&whole) || operands.iter().all(|x| x.value == operands[0].value));
    let operands: Vec<_> = operands.iter().map(|x| x.broadcast(&whole)).collect::<Option<_>>()?;
    let direction =
        attrs::keyword(&site.graph.ir(), site.op, "comparison_direction").map(String::from);
    Some(match direction {
        Some(direction) => operands[0].compare(&direction, operands[1]),
        None => op(site.graph, mnemonic, &operands).emit_as(site.ty()),
    })
}
