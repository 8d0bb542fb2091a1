//! Loops and branches.

use tfmill_ir::{Attr, Name, Op, require};
use tfmill_rewrite::{Rewriter, Rule, rules};

pub const RULES: &[Rule] = rules![
    "stablehlo.while" | "mhlo.while" => while_loop,
    "stablehlo.if" | "mhlo.if" => |rw, op| with_regions(rw, op, "tf.IfRegion"),
    "stablehlo.case" | "mhlo.case" => |rw, op| with_regions(rw, op, "tf.CaseRegion"),
];

fn with_regions(rw: &mut Rewriter, op: Op, name: Name) -> Option<()> {
    require!(crate::site::is_lowerable(rw, op));
    require!(rw.operands(op).iter().all(|&value| rw.ty(value).is_tensor()));
    for region in rw.regions(op).to_vec() {
        let terminator = rw.last(rw.entry(region)?)?;
        rw.rename(terminator, "tf.Yield");
    }
    rw.rename(op, name);
    rw.set_attr(op, "is_stateless", false);
    Some(())
}

fn while_loop(rw: &mut Rewriter, op: Op) -> Option<()> {
    with_regions(rw, op, "tf.WhileRegion")?;
    rw.set_attr(op, "parallel_iterations", Attr::from(10i64));
    Some(())
}
