//! Computing in `bfloat16` instead of single or double precision.

use crate::retype::Retyping;
use tfmill_hlo::{is, is_hlo};
use tfmill_ir::{
    Attr, Builder, Bytes, Ir, Op, OpState, Result, Scalar, Tensor, Traits, Type, ensure, require,
};
use tfmill_rewrite::Pass;

pub static FUNCTIONS_TO_BFLOAT16: Pass = Pass::on_functions(
    "tf-stablehlo-convert-func-to-bfloat16",
    "Makes StableHLO functions take, compute and give bfloat16",
    |ir, function, _| narrow(ir, function),
);

pub static MODULES_TO_BFLOAT16: Pass = Pass::on_functions(
    "tf-stablehlo-convert-xla-call-module-op-to-bfloat16",
    "Makes each XlaCallModule compute in bfloat16, between casts",
    |ir, function, _| {
        ir.find_all(function, "tf.XlaCallModule").into_iter().try_for_each(|call| {
            narrow_module(ir, call).map_err(|fault| ir.error(call, fault.message))
        })
    },
);

const NARROW: Retyping = Retyping {
    is_pinned: needs_its_types,
    cast: |b, value, ty| b.emit(OpState::of("stablehlo.convert", &[value]).result(ty)),
    ..Retyping::of(|ty| if ty == Type::F32 || ty == Type::F64 { Type::BF16 } else { ty })
};

/// The ops that read bits, that meet complex or quantized numbers, or that run foreign code.
fn needs_its_types(ir: &Ir, op: Op) -> bool {
    let only_passes_values_on = !ir.regions(op).is_empty()
        || ir.has(op, Traits::TERMINATOR.and(Traits::CONSTANT))
        || ["tuple", "get_tuple_element"].iter().any(|name| is(ir, op, name))
        || !ir.symbol_uses(op).is_empty();
    let mut types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.ty(value));
    !only_passes_values_on
        && (is(ir, op, "bitcast_convert")
            || is(ir, op, "custom_call")
            || !(is_hlo(ir, op) || ir.dialect_name(op) == "shape")
            || types.any(|ty| ty.is_complex() || ty.quant().is_some()))
}

fn narrow(ir: &mut Ir, function: Op) -> Result {
    for op in ir.descendants(function) {
        let changes_nothing = ir.operand_types(op) == ir.result_types(op);
        if is(ir, op, "bitcast_convert") && changes_nothing && NARROW.touches(ir, op) {
            let same = ir.operands(op).to_vec();
            ir.replace(op, &same);
        } else if ir.has(op, Traits::CONSTANT) && NARROW.touches(ir, op) {
            keep_finite(ir, op);
        }
    }
    NARROW.apply(ir, function)
}

/// Masks hold the lowest float, which would round to an infinity and so breed NaNs.
fn keep_finite(ir: &mut Ir, constant: Op) -> Option<()> {
    let largest = f64::from(f32::from_bits(0x7f7f_0000));
    let Attr::Dense(ty, tensor) = ir.attr(constant, "value")?.clone() else { return None };
    let (min, max) = crate::casts::range_of(&tensor).filter(|_| tensor.dtype().is_float())?;
    require!(min < -largest || max > largest);
    let bounded = |number: Scalar| match number.as_f64() {
        Some(number) if number.is_finite() => Scalar::Float(number.clamp(-largest, largest)),
        _ => number,
    };
    let tensor = match tensor.as_splat() {
        Some(number) => Tensor::splat(tensor.dtype(), tensor.shape(), bounded(number)),
        None => {
            Tensor::from_fn(tensor.dtype(), tensor.shape(), &mut |at| Ok(bounded(tensor.get(at))))
        }
    };
    ir.set_attr(constant, "value", Attr::Dense(ty, tensor.ok()?));
    Some(())
}

fn narrow_module(ir: &mut Ir, call: Op) -> Result {
    let bytes: Bytes = ir.get(call, "module").unwrap_or_default();
    ensure!(!bytes.is_empty(), "holds no module: run tf-xla-call-module-serialization first");
    let artifact = tfmill_hlo_io::read(ir, &bytes)?;
    tfmill_ir::verify(ir, artifact.module).pop().map_or(Ok(()), Err)?;
    let functions = ir.functions(artifact.module);
    functions.iter().try_for_each(|&function| narrow(ir, function))?;
    let attrs = ir.attrs(artifact.module).filtered(|name| name != "sym_name");
    let bytes = tfmill_hlo_io::write(ir, &attrs, &functions, artifact.version)?;
    ir.erase(artifact.module);
    ir.set_attr(call, "module", Bytes::from(bytes));

    let cast = crate::tf_types::cast;
    for (index, operand) in ir.operands(call).to_vec().into_iter().enumerate() {
        if let Some(ty) = Some(NARROW.ty(ir.ty(operand))).filter(|&ty| ty != ir.ty(operand)) {
            let narrow = cast(&mut Builder::before(ir, call), operand, ty);
            ir.set_operand(call, index, narrow);
        }
    }
    for result in ir.results(call).to_vec().into_iter().rev() {
        let (ty, uses) = (ir.ty(result), ir.uses(result).to_vec());
        if NARROW.ty(ty) != ty {
            ir.set_type(result, NARROW.ty(ty));
            let wide = cast(&mut Builder::after(ir, call), result, ty);
            uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), wide));
        }
    }
    ir.edit_attrs(call, |attrs| *attrs = attrs.filtered(|name| !["Tin", "Tout"].contains(&name)));
    Ok(())
}
