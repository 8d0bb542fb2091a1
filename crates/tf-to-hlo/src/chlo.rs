//! `chlo`: its special functions, and its broadcasting spelled out.

use crate::elementwise;
use crate::open_sizes::{
    assuming, broadcast_shapes, broadcast_to, constraint, filled_like, shape_of, spread_like,
};
use tfmill_hlo::attrs;
use tfmill_hlo_passes::build::{HloExpr, op};
use tfmill_ir::{Name, intern, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rule, rules};
use tfmill_tf::expr::{Expr, Site, expand};

/// For a target that keeps `chlo`, whose ops need no ranks.
pub const KEPT: &[&[Rule]] = &[
    lowerings![
        "tf.Acos" | "tf.Acosh" | "tf.Asin" | "tf.Asinh" | "tf.Atan" | "tf.Atanh" | "tf.Cosh"
        | "tf.Digamma" | "tf.Erf" | "tf.Erfc" | "tf.Lgamma" | "tf.Sinh" => function,
    ],
    rules![_ => |rw, root| expand(rw, root, |site| Some(vec![elementwise::unranked(site)?.value]))],
];

pub const RULES: &[Rule] = rules![
    _ => |rw, root| {
        require!(rw.name(root).starts_with("chlo.broadcast_"));
        expand(rw, root, |site| Some(vec![broadcasting(site)?.value]))
    },
    "chlo.constant_like" => |rw, root| expand(rw, root, |site| Some(vec![constant(site)?.value])),
];

fn function(site: Site) -> Option<Expr> {
    let name = intern(&site.name().replace("tf.", "chlo.").to_lowercase());
    Some(site.graph.op(name, &site.operands()).emit_as(site.ty()))
}

fn constant(site: Site) -> Option<Expr> {
    let [like] = site.inputs().filter(|[like]| like.element() == site.ty().element())?;
    let number = site.get::<f64>("value").or(site.get::<i32>("value").map(f64::from))?;
    filled_like(like, number)
}

fn broadcasting<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let (mnemonic, operands) = (site.name().strip_prefix("chlo.broadcast_")?, site.operands());
    tfmill_hlo::spec::lookup(&format!("stablehlo.{mnemonic}"))?;
    let whole =
        operands.iter().try_fold(Vec::new(), |sum, x| shape::broadcast(&sum, x.shape()?).ok())?;
    let axes = attrs::ints(&site.graph.ir(), site.op, "broadcast_dimensions").unwrap_or_default();
    require!(axes.iter().copied().eq(whole.len() as i64 - axes.len() as i64..whole.len() as i64));
    if operands.iter().all(|x| x.ty().is_static()) {
        let operands: Option<Vec<_>> = operands.iter().map(|x| x.broadcast(&whole)).collect();
        return Some(applied(site, mnemonic, &operands?));
    }
    let &open = operands.iter().find(|x| !x.ty().is_static())?;
    if operands.iter().all(|x| x.value == open.value || x.rank() == Some(0)) {
        let spread =
            |&x: &Expr<'g>| if x.value == open.value { Some(x) } else { spread_like(x, &[], open) };
        let operands: Option<Vec<_>> = operands.iter().map(spread).collect();
        return Some(applied(site, mnemonic, &operands?));
    }
    // An open size may be 1 in one operand only.
    let shapes = || operands.iter().map(|&x| shape_of(x)).collect::<Vec<_>>();
    Some(assuming(constraint("shape.cstr_broadcastable", &shapes()), site.ty(), || {
        let sizes = broadcast_shapes(&shapes());
        let operands: Vec<_> = operands.iter().map(|&x| broadcast_to(x, sizes, &whole)).collect();
        applied(site, mnemonic, &operands)
    }))
}

fn applied<'g>(site: Site<'g>, mnemonic: Name, operands: &[Expr<'g>]) -> Expr<'g> {
    let direction =
        attrs::keyword(&site.graph.ir(), site.op, "comparison_direction").map(String::from);
    match direction {
        Some(direction) => operands[0].compare(&direction, operands[1]),
        None => op(site.graph, mnemonic, operands).emit_as(site.ty()),
    }
}
