//! What a module may say, but probably does not mean.

use tfmill_ir::{Ir, Op, Value};

use crate::{Diagnostic, Module};

impl Module {
    /// Warns of what is valid but rests on an assumption that nothing checks.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let (ir, text) = (&self.ir, "states the rank of an operand whose type does not");
        let ops = ir.descendants(ir.module()).into_iter().filter(|&op| assumes_rank(ir, op));
        Diagnostic::all(ops.map(|op| ir.warning(op, text)).collect())
    }
}

fn assumes_rank(ir: &Ir, op: Op) -> bool {
    let measured = |operand: Value| match ir.name(op) {
        "tf.Shape" | "tf.ShapeN" => Some(ir.ty(operand)),
        "tf.VariableShape" => ir.ty(operand).params().first().copied(),
        _ => None,
    };
    ir.operands(op).iter().zip(ir.results(op)).any(|(&operand, &sizes)| {
        measured(operand).is_some_and(|ty| ty.rank().is_none()) && ir.ty(sizes).is_static()
    })
}
