//! Calls, loops and branches.

use tfmill_hlo::attrs::enum_attr;
use tfmill_ir::{Attr, Attrs, Builder, Ir, Name, Op, OpState, Tensor, Type, Value, require};
use tfmill_rewrite::{Rewriter, Rule, rules};

pub const CALLS: &[Rule] =
    rules!["tf.LegacyCall" | "tf.PartitionedCall" | "tf.StatefulPartitionedCall" => call];

/// These come last, since shapes are inferred through the `tf` ops.
pub const REGIONS: &[Rule] =
    rules!["tf.CaseRegion" => case, "tf.IfRegion" => branch, "tf.WhileRegion" => while_loop];

pub fn is_structure(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), "tf.CaseRegion" | "tf.IfRegion" | "tf.WhileRegion" | "tf.Yield")
}

fn call(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let (callee, results) = (rw.callee(op)?, rw.result_types(op));
    require!(rw.signature(callee) == (&rw.operand_types(op)[..], &results[..]));
    let symbol = Attr::Symbol(tfmill_ir::intern(rw.symbol_name(callee)?));
    let state = OpState::of("func.call", rw.operands(op)).attr("callee", symbol).results(&results);
    let call = rw.build(state);
    Some(rw.results(call).to_vec())
}

fn is_single(ty: Type) -> bool {
    ty.num_elements() == Some(1) && ty.dtype().is_some_and(|it| it != tfmill_ir::DType::String)
}

/// A tensor of one element is true if it is a scalar other than zero, or has a higher rank.
fn truth(builder: &mut Builder, value: Value) -> Option<Value> {
    let (ty, scalar) = (builder.ty(value), Type::tensor(&[], Type::BOOL));
    if ty == scalar {
        return Some(value);
    }
    if ty.rank() != Some(0) {
        return Some(builder.constant_in("stablehlo", Tensor::scalar(true)));
    }
    let zero = builder.constant_in("stablehlo", Tensor::scalar(0i32).cast(ty.dtype()?).ok()?);
    let direction = enum_attr("stablehlo", "comparison_direction", "NE");
    let compare =
        OpState::of("stablehlo.compare", &[value, zero]).attr("comparison_direction", direction);
    Some(builder.emit_as(scalar, compare))
}

/// Whether the regions from `first` on yield values of exactly the op's result types.
fn yields_results(ir: &Ir, op: Op, first: usize) -> bool {
    let fits = |&region| {
        ir.entry(region).is_some_and(|it| ir.types(ir.yielded(it)) == ir.result_types(op))
    };
    ir.regions(op).iter().skip(first).all(fits)
}

fn become_op(rw: &mut Rewriter, op: Op, name: Name) -> Option<()> {
    for region in rw.regions(op).to_vec() {
        let terminator = rw.last(rw.entry(region)?)?;
        rw.rename(terminator, "stablehlo.return");
    }
    rw.rename(op, name);
    rw.edit_attrs(op, |attrs| *attrs = Attrs::new());
    Some(())
}

fn case(rw: &mut Rewriter, op: Op) -> Option<()> {
    require!(yields_results(rw, op, 0) && rw.operand_types(op) == [Type::tensor(&[], Type::I32)]);
    become_op(rw, op, "stablehlo.case")
}

fn branch(rw: &mut Rewriter, op: Op) -> Option<()> {
    let [condition] = rw.inputs(op)?;
    require!(yields_results(rw, op, 0) && is_single(rw.ty(condition)));
    let condition = truth(rw, condition)?;
    rw.set_operand(op, 0, condition);
    become_op(rw, op, "stablehlo.if")
}

fn while_loop(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (test, types) = (rw.region_body(op, 0)?, rw.result_types(op));
    let (terminator, &condition) = (rw.last(test)?, rw.yielded(test).first()?);
    require!(rw.yielded(test).len() == 1 || rw.yielded(test)[1..] == *rw.args(test));
    require!(
        yields_results(rw, op, 1) && rw.operand_types(op) == types && is_single(rw.ty(condition))
    );
    require!([test, rw.region_body(op, 1)?].iter().all(|&block| rw.types(rw.args(block)) == types));
    let condition = truth(&mut Builder::before(rw, terminator), condition)?;
    rw.set_operands(terminator, &[condition]);
    become_op(rw, op, "stablehlo.while")
}
