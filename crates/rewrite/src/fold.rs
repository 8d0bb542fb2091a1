//! Folding: replacing an op by constants or by values that exist already.

use crate::replace_op;
use tfmill_ir::{
    Attr, Builder, Effect, Folded, Ir, Op, OpState, Query, Tensor, Traits, Type, Value, require,
};

/// Constants up to this many bytes are always worth folding.
const SMALL_RESULT: usize = 1 << 20;

/// Whether results of `bytes` may replace `op`. A `Fill` must not become a gigabyte of file.
pub fn within_fold_budget(ir: &Ir, op: Op, bytes: usize) -> bool {
    let operands = ir.operands(op).iter().filter_map(|&value| ir.constant_attr(value)?.as_tensor());
    bytes <= SMALL_RESULT
        || bytes / 2 <= operands.map(Tensor::byte_len).fold(0, usize::saturating_add)
}

/// Simplifies `op` by its hooks and traits. Returns whether it was replaced or changed.
pub fn fold(ir: &mut Ir, op: Op) -> bool {
    if ir.has(op, Traits::CONSTANT) {
        return false;
    }
    let folded = ir.def(op).fold.and_then(|fold| fold(ir, op));
    let folded = folded.or_else(|| evaluate(ir, op)).or_else(|| fold_repeated(ir, op));
    match folded.and_then(|folded| materialize(ir, op, folded)) {
        Some(values) => {
            replace_op(ir, op, &values);
            true
        }
        None => move_constants_right(ir, op),
    }
}

fn evaluate(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    require!(ir.def(op).eval.is_some() && !ir.has(op, Traits::NO_CONSTANT_FOLD));
    require!(!ir.results(op).is_empty() && ir.effect(op) == Effect::None);
    let types = ir.result_types(op);
    let declared =
        types.iter().filter_map(|ty| (ty.num_elements()? as usize).checked_mul(ty.dtype()?.size()));
    require!(within_fold_budget(ir, op, declared.fold(0, usize::saturating_add)));
    let tensors = Query::new(ir, op).eval().filter(|tensors| tensors.len() == types.len())?;
    require!(within_fold_budget(
        ir,
        op,
        tensors.iter().map(Tensor::byte_len).fold(0, usize::saturating_add)
    ));
    require!(!widens_weights(ir, op, &tensors));
    let constant = |(tensor, ty): (Tensor, Type)| {
        let exact = Type::tensor(&tensor.dims(), ty.element());
        require!(ty.dtype() == Some(tensor.dtype()) && ty.has_compatible_shape(exact));
        Some(Folded::Constant(Attr::Dense(exact, tensor)))
    };
    tensors.into_iter().zip(types).map(constant).collect()
}

/// Weights that a model stores narrow, and widens when it runs, stay narrow.
fn widens_weights(ir: &Ir, op: Op, results: &[Tensor]) -> bool {
    const FEWEST_WEIGHTS: usize = 4096;
    let stored = ir.inputs(op).and_then(|[operand]| ir.const_tensor(operand));
    stored.zip(results.first()).is_some_and(|(stored, result)| {
        stored.len() == result.len()
            && stored.len() >= FEWEST_WEIGHTS
            && result.dtype().size() > 2 * stored.dtype().size()
            && stored.as_splat().is_none()
    })
}

/// An idempotent op or an involution of itself.
fn fold_repeated(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    require!(ir.has(op, Traits::IDEMPOTENT.and(Traits::INVOLUTION)));
    let [operand] = ir.inputs(op)?;
    let inner = ir.defined_by(operand, ir.name(op))?;
    let value = if ir.has(op, Traits::IDEMPOTENT) { operand } else { ir.operand(inner, 0)? };
    (ir.result_type(op)? == ir.ty(value)).then(|| vec![Folded::Value(value)])
}

fn materialize(ir: &mut Ir, op: Op, folded: Vec<Folded>) -> Option<Vec<Value>> {
    require!(folded.len() == ir.results(op).len());
    let plan = |(folded, ty): (Folded, Type)| match folded {
        // In a cycle of a graph, an op may seem to be its own simplification.
        Folded::Value(value) => (ir.defining_op(value) != Some(op)).then_some(Ok(value)),
        Folded::Constant(attr) => (ir.def(op).dialect.constant)(attr, ty).map(Err),
    };
    let planned: Option<Vec<Result<Value, OpState>>> =
        folded.into_iter().zip(ir.result_types(op)).map(plan).collect();
    let mut builder = Builder::before(ir, op);
    Some(
        planned?
            .into_iter()
            .map(|value| value.unwrap_or_else(|constant| builder.emit(constant)))
            .collect(),
    )
}

fn move_constants_right(ir: &mut Ir, op: Op) -> bool {
    let is_constant = |value: &Value| ir.constant_attr(*value).is_some();
    if !ir.has(op, Traits::COMMUTATIVE) || ir.operands(op).is_sorted_by_key(is_constant) {
        return false;
    }
    let mut operands = ir.operands(op).to_vec();
    operands.sort_by_key(is_constant);
    ir.set_operands(op, &operands);
    true
}
