//! Small questions and edits that several passes share.

use tfmill_ir::{Attrs, Builder, Effect, Ir, Name, Op, OpState, Traits, Type, Value};
use tfmill_tf::data_type;

/// The attributes that follow an op into what replaces it: its device and its `_` annotations.
pub(crate) fn annotations(ir: &Ir, op: Op) -> Attrs {
    ir.attrs(op).filtered(|name| name == "device" || name.starts_with('_'))
}

/// `value` itself if it has the type `ty`, else a `tf.Cast` of it.
pub(crate) fn cast(b: &mut Builder, value: Value, ty: Type) -> Value {
    if b.ty(value) == ty {
        return value;
    }
    b.emit_as(ty, OpState::of("tf.Cast", &[value]).attr("Truncate", false))
}

pub(crate) fn cast_all(b: &mut Builder, values: &[Value], types: &[Type]) -> Vec<Value> {
    values.iter().zip(types).map(|(&value, &ty)| cast(b, value, ty)).collect()
}

/// Puts `new` in the place of `old`. Users that insist on the old type get it from the op `caster`.
pub(crate) fn substitute(ir: &mut Ir, old: Value, new: Value, caster: Name) {
    let ty = ir.ty(old);
    for used in ir.uses(old).to_vec() {
        let mut value = new;
        if ir.ty(new) != ty && matches!(ir.dialect_name(used.op), "func" | "cf") {
            value = Builder::before(ir, used.op).emit_as(ty, OpState::of(caster, &[new]));
        }
        ir.set_operand(used.op, used.index(), value);
    }
}

/// Whether `op` touches no state, by its definition or because its importer said so.
pub fn is_stateless(ir: &Ir, op: Op) -> bool {
    let is_marked = ir.flag(op, "is_stateless") && ir.regions(op).is_empty();
    ir.effect(op) == Effect::None || (is_marked && resources(ir, ir.operands(op)).is_empty())
}

pub fn is_resource(ir: &Ir, value: Value) -> bool {
    data_type::is_resource(ir.ty(value))
}

pub fn resources(ir: &Ir, values: &[Value]) -> Vec<Value> {
    values.iter().copied().filter(|&value| is_resource(ir, value)).collect()
}

/// What `op` uses: its operands, and the values that its regions capture.
pub fn needs(ir: &Ir, op: Op) -> Vec<Value> {
    [ir.operands(op), &ir.captures(ir.regions(op))].concat()
}

/// Every op that returns from `function`.
pub(crate) fn returns(ir: &Ir, function: Op) -> Vec<Op> {
    let leaves = |&op: &Op| ir.has(op, Traits::TERMINATOR) && ir.successors(op).is_empty();
    ir.children(function).filter(leaves).collect()
}

/// Replaces an op that only copies by its operands.
pub(crate) fn bypass(ir: &mut Ir, op: Op) {
    if ir.operands(op).len() == ir.results(op).len() {
        for (old, new) in ir.results(op).to_vec().into_iter().zip(ir.operands(op).to_vec()) {
            substitute(ir, old, new, "tf.Cast");
        }
        ir.erase(op);
    }
}
