//! Simplifies the general forms that the rules build, where sizes and types allow it.

use tfmill_hlo::attrs::ints;
use tfmill_hlo_passes::build::{HloExpr, result_shape};
use tfmill_ir::{Op, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tf::expr::{Expr, Site, expand};

pub const RULES: &[Rule] = rules![
    "stablehlo.broadcast" | "stablehlo.dynamic_broadcast_in_dim" => |rw, op| {
        expand(rw, op, |site| Some(vec![known_broadcast(site)?.value]))
    },
    "stablehlo.convert" | "shape.to_extent_tensor" => same_type,
    "stablehlo.add" | "stablehlo.maximum" | "stablehlo.minimum" | "stablehlo.multiply" => constant_last,
];

fn known_broadcast(site: Site) -> Option<Expr> {
    let (x, shape) = (site.operand(0)?, result_shape(site)?);
    match site.read(|ir, op| ints(ir, op, "broadcast_dimensions")) {
        Some(axes) => x.spread(&axes, shape),
        None => x.broadcast(shape),
    }
}

fn same_type(rw: &mut Rewriter, op: Op) -> Option<Value> {
    rw.operand(op, 0).filter(|&x| rw.ty(x) == rw.root_type())
}

fn constant_last(rw: &mut Rewriter, op: Op) -> Option<()> {
    let is_constant = |value: Value| {
        let broadcast = rw.defined_by(value, "stablehlo.dynamic_broadcast_in_dim");
        rw.constant_attr(broadcast.and_then(|it| rw.operand(it, 0)).unwrap_or(value)).is_some()
    };
    let [a, b] = rw.inputs(op)?;
    require!(is_constant(a) && !is_constant(b));
    rw.set_operands(op, &[b, a]);
    Some(())
}
