//! `tf-narrow-float64`: computes in float32 what a model computes in float64.

use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Type, Value};
use tfmill_rewrite::Pass;
use tfmill_tf::signature::ArgType;
use tfmill_tf::signature_of;

pub static NARROW_FLOAT64: Pass = Pass::on_module(
    "tf-narrow-float64",
    "Turns float64 into float32 everywhere but in the inputs and outputs",
    |ir, module, _| {
        narrow_module(ir, module);
        Ok(())
    },
);

pub static NARROW_STRAY_FLOAT64: Pass = Pass::on_module(
    "tf-narrow-stray-float64",
    "The same, if all that is float64 comes from constants and from narrower floats",
    |ir, module, run| {
        if is_stray(ir) {
            narrow_module(ir, module);
            run.note("computes in float32 what the model had widened from float32 to float64");
        }
        Ok(())
    },
);

/// Whether the module computes in float64, but only on numbers that float32 has the range for, and
/// on data that has no more digits than float32.
pub fn is_stray(ir: &Ir) -> bool {
    let ops = ir.descendants(ir.module());
    let is_cast = |op| ir.is(op, "tf.Cast");
    let gives_wide = |op| ir.results(op).iter().any(|&result| is_wide(ir.ty(result)));
    let is_in_range = |it: &f64| *it == 0.0 || !it.is_finite() || (*it as f32).is_normal();
    let loses_nothing = |op| match ir.result(op).and_then(|result| ir.const_tensor(result)) {
        Some(constant) => constant.to_f64s().is_some_and(|all| all.iter().all(is_in_range)),
        None if is_cast(op) => ir
            .operand_types(op)
            .iter()
            .all(|ty| ty.is_float() || ty.dtype().is_some_and(|dtype| dtype.size() <= 2)),
        None => true,
    };
    let functions = ir.functions(ir.module());
    let mut inputs = functions.iter().flat_map(|&function| ir.signature(function).0);
    ops.iter().any(|&op| gives_wide(op) && !is_cast(op) && !ir.operands(op).is_empty())
        && ops.iter().all(|&op| !gives_wide(op) || loses_nothing(op))
        && !inputs.any(|&ty| is_wide(ty))
}

fn narrow_module(ir: &mut Ir, module: Op) {
    let ops = ir.descendants(module);
    let entries = ir.functions(module).into_iter().filter(|&function| ir.is_public(function));
    let entries: Vec<_> = entries.map(|function| (function, ir.signature(function))).collect();
    let rigid = ops.iter().copied().filter(|&op| is_rigid(ir, op));
    let rigid: Vec<_> = rigid.map(|op| (op, ir.operand_types(op), ir.result_types(op))).collect();
    ops.into_iter().for_each(|op| narrow_op(ir, op));
    for (op, operands, results) in rigid {
        widen_operands(ir, op, &operands);
        let next = ir.next(op);
        widen_values(ir, ir.results(op).to_vec(), &results, next);
    }
    for (function, (inputs, outputs)) in entries {
        ir.function_return(function).into_iter().for_each(|end| widen_operands(ir, end, outputs));
        let first = ir.body(function).and_then(|body| ir.first(body));
        widen_values(ir, ir.function_args(function).to_vec(), inputs, first);
    }
    ir.functions(module).into_iter().for_each(|function| ir.sync_signature(function));
}

/// Whether `op` means something else, or nothing, with other types.
fn is_rigid(ir: &Ir, op: Op) -> bool {
    let is_double = |ty| match ty {
        ArgType::Fixed(ty) => tfmill_tf::data_type::from_number(ty as i32) == Some(Type::F64),
        _ => false,
    };
    let ports = signature_of(ir, op).into_iter().flat_map(|it| it.inputs.iter().chain(&it.outputs));
    ir.is(op, "tf.Bitcast") || ports.map(|port| port.ty).any(is_double)
}

fn narrow(ty: Type) -> Type {
    match ty {
        _ if ty == Type::F64 => Type::F32,
        _ if ty == Type::C128 => Type::C64,
        _ if ty.is_tensor() => ty.with_element(narrow(ty.element())),
        _ => match ty.dialect_name().filter(|_| !ty.params().is_empty()) {
            Some(name) => {
                Type::dialect(name, &ty.params().iter().copied().map(narrow).collect::<Vec<_>>())
            }
            None => ty,
        },
    }
}

fn narrow_attr(attr: &Attr) -> Option<Attr> {
    match attr {
        Attr::Type(ty) => Some(Attr::Type(narrow(*ty))),
        Attr::Dense(ty, tensor) if narrow(*ty) != *ty => {
            Some(Attr::Dense(narrow(*ty), tensor.cast(narrow(*ty).dtype()?).ok()?))
        }
        _ => None,
    }
}

fn narrow_op(ir: &mut Ir, op: Op) {
    let blocks = ir.regions(op).iter().filter_map(|&region| ir.entry(region));
    let values = blocks.flat_map(|block| ir.args(block)).chain(ir.results(op));
    for value in values.copied().collect::<Vec<_>>() {
        ir.set_type(value, narrow(ir.ty(value)));
    }
    let attrs = ir.attrs(op).iter().filter_map(|(name, attr)| Some((name, narrow_attr(attr)?)));
    for (name, attr) in attrs.collect::<Vec<_>>() {
        ir.set_attr(op, name, attr);
    }
}

fn is_wide(ty: Type) -> bool {
    [Type::F64, Type::C128].contains(&ty.element())
}

/// Gives `op` operands of these types again.
fn widen_operands(ir: &mut Ir, op: Op, types: &[Type]) {
    for (at, &ty) in types.iter().enumerate().filter(|(_, ty)| is_wide(**ty)) {
        let cast = OpState::of("tf.Cast", &[ir.operands(op)[at]]);
        let wide = Builder::before(ir, op).emit_as(ty, cast);
        ir.set_operand(op, at, wide);
    }
}

/// Gives `values` these types again, and narrows them for their users, none of which precedes `next`.
fn widen_values(ir: &mut Ir, values: Vec<Value>, types: &[Type], next: Option<Op>) {
    let Some(next) = next else { return };
    for (value, &ty) in values.into_iter().zip(types).filter(|(_, ty)| is_wide(**ty)) {
        let cast = Builder::before(ir, next).emit_as(narrow(ty), OpState::of("tf.Cast", &[value]));
        ir.replace_uses(value, cast);
        ir.defining_op(cast).into_iter().for_each(|op| ir.set_operand(op, 0, value));
        ir.set_type(value, ty);
    }
}
