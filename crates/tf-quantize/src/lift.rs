//! Moving groups of ops into composite functions.

use crate::spot::{COMPOSITE, QUANT_TRAIT, QUANTIZED_OPS};
use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Builder, Ir, Mapping, Name, Op, OpState, Position, Type, Value, intern};

/// Ops that are to become a function.
pub struct Outline {
    /// Such as `conv2d_with_bias`.
    pub name: String,
    /// The operands that become the function's arguments. All that the last op needs besides is
    /// copied in.
    pub inputs: Vec<(Op, usize)>,
}

pub struct Composite {
    pub op: Op,
    pub name: Name,
}

/// Finds the longest spot that ends at an op.
pub type Finder = fn(&mut Ir, Op) -> Option<Outline>;
/// Gives the call of a new function, from its operands and result types.
pub type Caller = fn(&mut Ir, Composite, &[Value], &[Type]) -> OpState;

pub fn lift_all(ir: &mut Ir, module: Op, find: Finder, call: Caller) {
    let mut functions = ir.functions(module);
    functions.retain(|&it| !ir.flag(it, COMPOSITE) && !ir.attrs(it).contains(QUANTIZED_OPS));
    // Calibration refers to the spots by their numbers, which must not depend on the file's order.
    functions.sort_by(|&a, &b| ir.symbol_name(a).cmp(&ir.symbol_name(b)));
    let mut counts = FxHashMap::<String, usize>::default();
    for function in functions {
        for last in ir.descendants(function).into_iter().rev() {
            let Some(outline) = (!ir.is_erased(last)).then(|| find(ir, last)).flatten() else {
                continue;
            };
            let count = counts.entry(outline.name.clone()).or_default();
            let name = loop {
                *count += 1;
                let name = format!("composite_{}_fn_{count}", outline.name);
                if ir.lookup(module, &name).is_none() {
                    break intern(&name);
                }
            };
            lift(ir, last, &outline.inputs, name, call);
        }
    }
}

/// The ops between `inputs` and `last`, those farthest from `last` first.
pub fn ops_between(ir: &Ir, inputs: &[(Op, usize)], last: Op) -> Vec<Op> {
    let (mut visits, mut done) = (vec![last], 0);
    while let Some(&op) = visits.get(done) {
        let operands = ir.operands(op).iter().enumerate();
        let inner = operands.filter(|&(index, _)| !inputs.contains(&(op, index)));
        visits.extend(inner.filter_map(|(_, &value)| ir.defining_op(value)));
        done += 1;
    }
    let mut ops = Vec::new();
    for op in visits.into_iter().rev() {
        if !ops.contains(&op) {
            ops.push(op);
        }
    }
    ops
}

fn lift(ir: &mut Ir, last: Op, inputs: &[(Op, usize)], name: Name, call: Caller) -> Option<()> {
    let ops = ops_between(ir, inputs, last);
    let operands = inputs.iter().map(|&(op, index)| ir.operand(op, index));
    let (operands, results) = (operands.collect::<Option<Vec<_>>>()?, ir.result_types(last));
    let loc = ir.loc(inputs.first()?.0).clone();
    let function = ir.new_function(name, &ir.types(&operands), &results, loc);
    ir.set_attr(function, COMPOSITE, Attr::Unit);
    ir.place(function, Position::After(ir.enclosing_function(last)?));
    let (body, mut mapping) = (ir.body(function)?, Mapping::default());
    let b = &mut Builder::at_end(ir, body);
    let copies: FxHashMap<Op, Op> =
        ops.iter().map(|&op| (op, b.insert_copy(op, &mut mapping))).collect();
    for (&(op, index), arg) in inputs.iter().zip(b.args(body).to_vec()) {
        b.set_operand(*copies.get(&op)?, index, arg);
    }
    b.build(OpState::of("func.return", b.results(*copies.get(&last)?)).results(&[]));
    let state = call(ir, Composite { op: function, name }, &operands, &results);
    let result = Builder::before(ir, last).emit(state.attr(QUANT_TRAIT, "fully_quantizable"));
    ir.replace(last, &[result]);
    for &op in ops.iter().rev().skip(1) {
        if ir.is_unused(op) {
            ir.erase(op);
        }
    }
    Some(())
}
