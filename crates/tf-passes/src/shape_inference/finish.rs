//! Makes the module valid again, once types have changed under ops that want exact ones.

use tfmill_ir::{Builder, Ir, Op, OpState, Origin, Traits, Type, Use, Value};

use super::calls::only_return;

/// `declared` holds the former type of each value that was refined.
pub fn reconcile(ir: &mut Ir, functions: &[Op], declared: &[(Value, Type)]) {
    for &(value, ty) in declared {
        keep_element_shape(ir, value);
        if ir.uses(value).iter().any(|&used| is_strict(ir, used)) {
            let cast = cast_at_definition(ir, value, ty);
            ir.replace_uses_if(value, cast, is_strict);
        }
    }
    for &function in functions {
        return_uncast(ir, function);
        ir.sync_signature(function);
    }
    for &function in functions {
        ir.find_all(function, "func.call").into_iter().for_each(|call| match_callee(ir, call));
    }
}

fn is_strict(ir: &Ir, used: Use) -> bool {
    match ir.dialect_name(used.op) {
        "tf" | "tf_executor" | "tf_device" | "tfl" => false,
        "func" if ir.has(used.op, Traits::TERMINATOR) => {
            ir.parent(used.op).and_then(|function| only_return(ir, function)).is_none()
        }
        _ => !ir.is(used.op, "func.call") && ir.def(used.op).infer.is_none(),
    }
}

fn cast(builder: &mut Builder, value: Value, ty: Type) -> Value {
    builder.emit_as(ty, OpState::of("tf.Cast", &[value]).attr("Truncate", false))
}

fn cast_at_definition(ir: &mut Ir, value: Value, ty: Type) -> Value {
    let mut builder = match ir.origin(value) {
        Origin::Result(op, _) => Builder::after(ir, op),
        Origin::Argument(block, _) => Builder::at_start(ir, block),
    };
    cast(&mut builder, value, ty)
}

/// A list reports the `element_shape` that it was made with, whatever its items turn out to be.
fn keep_element_shape(ir: &mut Ir, list: Value) {
    let Some(query) = ir.users(list).find(|&user| ir.is(user, "tf.TensorListElementShape")) else {
        return;
    };
    let is_derived = |op: &Op| {
        matches!(
            ir.name(*op),
            "tf.TensorListSetItem" | "tf.TensorListPushBack" | "tf.TensorListResize"
        )
    };
    let earlier = |op: &Op| ir.defining_op(ir.operand(*op, 0).filter(|_| is_derived(op))?);
    let creation = std::iter::successors(ir.defining_op(list), earlier).take(1024).last();
    let creation =
        creation.filter(|&op| matches!(ir.name(op), "tf.TensorListReserve" | "tf.EmptyTensorList"));
    let Some(given) = creation.and_then(|op| ir.operand(op, 0)) else { return };
    for query in ir.users(list).filter(|&user| ir.name(user) == ir.name(query)).collect::<Vec<_>>()
    {
        let Some(wanted) = ir.result_type(query).filter(|ty| ty.has_compatible_shape(ir.ty(given)))
        else {
            continue;
        };
        let ty = ir.ty(given).with_element(wanted.element());
        let shape = if ty == ir.ty(given) {
            given
        } else {
            cast(&mut Builder::before(ir, query), given, ty)
        };
        tfmill_rewrite::replace_op(ir, query, &[shape]);
    }
}

/// Drops the casts that served only to match the former signature.
fn return_uncast(ir: &mut Ir, function: Op) {
    let Some(terminator) = only_return(ir, function) else { return };
    for value in ir.operands(terminator).to_vec() {
        let Some(cast) = ir.defined_by(value, "tf.Cast").filter(|_| ir.has_one_use(value)) else {
            continue;
        };
        if let Some(source) = ir.operand(cast, 0).filter(|&source| ir.ty(source) == ir.ty(value)) {
            ir.replace(cast, &[source]);
        }
    }
}

fn match_callee(ir: &mut Ir, call: Op) {
    let Some((inputs, outputs)) = ir.callee(call).map(|callee| ir.signature(callee)) else {
        return;
    };
    for (index, (operand, &ty)) in ir.operands(call).to_vec().into_iter().zip(inputs).enumerate() {
        if ir.ty(operand) != ty {
            let cast = cast(&mut Builder::before(ir, call), operand, ty);
            ir.set_operand(call, index, cast);
        }
    }
    for (result, &ty) in ir.results(call).to_vec().into_iter().zip(outputs) {
        if ir.ty(result) != ty {
            let cast = cast_at_definition(ir, result, ir.ty(result));
            ir.replace_uses_if(result, cast, |ir, used| ir.result(used.op) != Some(cast));
            ir.set_type(result, ty);
        }
    }
}
