//! Passes that change how constants are held.

use tfmill_ir::{
    Attr, Builder, FloatKind, Ir, Op, Real, Scalar, Tensor, Traits, Type, TypeKind, require,
};
use tfmill_rewrite::Pass;
use tfmill_tensor::BinaryOp;
use tfmill_tfl::Fill;
use tfmill_tfl::element::{BOOL, F32, INDEX, is_in};

pub static UNFOLD_LARGE_SPLATS: Pass = Pass::on_functions(
    "unfold-large-splat-constant",
    "Replaces each large constant of one repeated value by a fill",
    |ir, function, run| {
        let ops = ir.descendants(function).into_iter();
        run.count("constants unfolded", ops.filter_map(|op| unfold(ir, op)).count());
        Ok(())
    },
);

pub static CANONICALIZE_BOUNDARY_VALUE: Pass = Pass::on_any_op(
    "tfl-canonicalize-boundary-value",
    "Replaces infinities in constants by the largest finite values, for accelerators without them",
    |ir, root, _| {
        for op in ir.descendants(root) {
            let value = ir.attr(op, "value").filter(|_| ir.has(op, Traits::CONSTANT));
            if let Some(finite) = value.and_then(finite) {
                ir.set_attr(op, "value", finite);
            }
        }
        Ok(())
    },
);

/// The size from which a constant is large.
const LARGE_BYTES: usize = 1_000_000;

fn unfold(ir: &mut Ir, op: Op) -> Option<()> {
    let ty = ir.result_type(op).filter(|&ty| is_in(ty, F32 | BOOL | INDEX))?;
    let constant = ir.const_tensor(ir.result(op)?).filter(|it| it.byte_len() >= LARGE_BYTES)?;
    let value = Tensor::splat(constant.dtype(), &[], constant.as_splat()?).ok()?;
    let mut builder = Builder::before(ir, op);
    let [dims, input] =
        [Tensor::vector(constant.dims()), value].map(|it| builder.constant_in("tfl", it));
    let filled = builder.emit_as(ty, Fill { dims, input });
    ir.replace(op, &[filled]);
    Some(())
}

fn largest(ty: Type) -> Option<f64> {
    let TypeKind::Float(kind) = ty.element().kind() else { return None };
    Some(FloatKind::value_of(*kind, kind.to_bits(f64::INFINITY) - 1))
}

fn finite(value: &Attr) -> Option<Attr> {
    let limit = largest(value.ty()?)?;
    match value {
        Attr::Float(Real(number), ty) => Some(Attr::Float(Real(number.clamp(-limit, limit)), *ty)),
        Attr::Dense(ty, tensor) => {
            let is_infinite = |it: Scalar| it.as_f64().is_some_and(f64::is_infinite);
            require!(tensor.as_splat().map_or_else(|| tensor.iter().any(is_infinite), is_infinite));
            let bound = |number| Tensor::splat(tensor.dtype(), &[], Scalar::Float(number)).ok();
            let below = tensor.zip(BinaryOp::Min, &bound(limit)?).ok()?;
            Some(Attr::Dense(*ty, below.zip(BinaryOp::Max, &bound(-limit)?).ok()?))
        }
        _ => None,
    }
}
