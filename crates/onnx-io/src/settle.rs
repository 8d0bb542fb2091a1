//! Folding what a formula has just built.

use tfmill_ir::{Ir, Op, Query};
use tfmill_tf::expr::Graph;
use tfmill_tf::partial::LookingBack;

use crate::fault::Result;
use crate::item::Item;

/// Runs `build`, then folds and checks its ops. Only the items that it returns stay valid.
pub fn settled<'g>(
    graph: Graph<'g>,
    build: impl FnOnce() -> Result<Vec<Item<'g>>>,
) -> Result<Vec<Item<'g>>> {
    let first = graph.ir().op_capacity();
    let mut items = build()?;
    let mut parts: Vec<_> = items.iter_mut().flat_map(Item::parts).collect();
    // Folding replaces values in the ops that use them, and so in this one.
    let holder = graph.op("tf.IdentityN", &parts.iter().map(|it| **it).collect::<Vec<_>>());
    let holder = holder.emit_all(&[]);
    debug_assert!(holder.is_empty());
    let values = graph.edit(|builder| -> Result<_> {
        let tfmill_ir::Position::End(block) = builder.position else { return Ok(Vec::new()) };
        let backwards = std::iter::successors(builder.last(block), |&op| builder.previous(op));
        let new: Vec<Op> = backwards.take_while(|op| op.index() >= first).collect();
        let Some((&holder, others)) = new.split_first() else { return Ok(Vec::new()) };
        let outcome = others.iter().rev().try_for_each(|&op| settle(builder, op));
        let values = builder.operands(holder).to_vec();
        builder.erase(holder);
        outcome.map(|()| values)
    })?;
    parts.iter_mut().zip(values).for_each(|(part, value)| **part = graph.expr(value));
    Ok(items)
}

fn settle(ir: &mut Ir, op: Op) -> Result {
    if ir.results(op).iter().any(|&result| !ir.ty(result).is_static()) {
        let inferred = Query { ir, op, knowledge: &LookingBack::default() }.infer();
        for (result, ty) in ir.results(op).to_vec().into_iter().zip(inferred.unwrap_or_default()) {
            ir.set_type(result, ir.ty(result).refine(ty).unwrap_or(ir.ty(result)));
        }
    }
    if let Some(Err(fault)) = ir.def(op).verify.map(|verify| verify(ir, op)) {
        return Err(format!("its operands do not fit: {} {}", ir.name(op), fault.message).into());
    }
    tfmill_rewrite::fold(ir, op);
    Ok(())
}
