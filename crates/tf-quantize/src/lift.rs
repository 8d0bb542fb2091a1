//! `quant-lift-quantizable-spots-as-functions`

use crate::spot::{ATTR_MAP, COMPOSITE, QUANT_TRAIT, QUANTIZED_OPS, Spot, call};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Op, OpState, Position, Result, Value, intern};
use tfmill_rewrite::{Pass, Run};

pub static LIFT_SPOTS: Pass = Pass::on_module(
    "quant-lift-quantizable-spots-as-functions",
    "Moves each layer, with its bias and activation, into a composite function",
    lift_all,
);

fn lift_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let mut functions = ir.functions(module);
    functions.retain(|&it| !ir.flag(it, COMPOSITE) && !ir.attrs(it).contains(QUANTIZED_OPS));
    // Calibration refers to the spots by their numbers, which must not depend on the file's order.
    functions.sort_by(|&a, &b| ir.symbol_name(a).cmp(&ir.symbol_name(b)));
    let mut counts = FxHashMap::<String, usize>::default();
    for function in functions {
        for last in ir.descendants(function).into_iter().rev() {
            let Some((spot, ops)) = Spot::ending_at(ir, last) else { continue };
            let count = counts.entry(spot.name()).or_default();
            let name = loop {
                *count += 1;
                let name = format!("composite_{}_fn_{count}", spot.name());
                if ir.lookup(module, &name).is_none() {
                    break name;
                }
            };
            lift(ir, function, spot, &ops, &name);
        }
    }
    Ok(())
}

/// The function takes the layer's operands, then the bias, then the shape.
fn lift(ir: &mut Ir, caller: Op, spot: Spot, ops: &[Op], name: &str) -> Option<()> {
    let (&layer, &last) = (ops.first()?, ops.last()?);
    let extras = ops[1..].iter().rev().filter_map(|&op| Some((op, 1, ir.operand(op, 1)?)));
    let own = ir.operands(layer).iter().enumerate().map(|(index, &value)| (layer, index, value));
    let inputs: Vec<(Op, usize, Value)> = own.chain(extras).collect();
    let (operands, results): (Vec<Value>, _) =
        (inputs.iter().map(|it| it.2).collect(), ir.result_types(last));
    let function = ir.new_function(name, &ir.types(&operands), &results, ir.loc(layer).clone());
    ir.set_attr(function, COMPOSITE, Attr::Unit);
    ir.place(function, Position::After(caller));
    ir.set_attr(layer, ATTR_MAP, spot.layer.attr_map());
    let (body, mut mapping) = (ir.body(function)?, Mapping::default());
    for (position, &(op, index, _)) in inputs.iter().enumerate() {
        ir.set_operand(op, index, ir.args(body)[position]);
    }
    let b = &mut Builder::at_end(ir, body);
    let copies: Vec<Op> = ops.iter().map(|&op| b.insert_copy(op, &mut mapping)).collect();
    b.build(OpState::of("func.return", b.results(*copies.last()?)).results(&[]));
    let state = call(intern(name), &operands).attr(QUANT_TRAIT, "fully_quantizable");
    let result = Builder::before(ir, last).emit(state.results(&results));
    ir.replace(last, &[result]);
    ops.iter().rev().skip(1).for_each(|&op| ir.erase(op));
    Some(())
}
