//! Integers and booleans, for which small runtimes have few kernels.

use tfmill_ir::{DType, Tensor, Type, View, require};
use tfmill_kernels::shape;
use tfmill_rewrite::Rule;
use tfmill_tfl::expr::{Expr, Site};
use tfmill_tfl::*;

pub static RULES: &[Rule] = formulas![
    Gather | GatherNd | ArgMax | ArgMin => narrow_operands,
    Cast | OneHot | Equal | NotEqual => narrow_operands,
    Select => broadcasting_select,
    SelectV2 => select_by_arithmetic,
    OneHot => one_hot,
    FloorDiv => floor_div,
    FloorMod => floor_mod,
    ReduceAny => reduce_any,
    Transpose | Gather | GatherNd | SelectV2 => booleans_as_bytes,
    Pad | PadV2 | DynamicUpdateSlice => booleans_as_bytes,
];

/// The same numbers in 32 bits, where they are sure to fit.
fn narrowed(x: Expr) -> Option<Expr> {
    if let Some(numbers) = x.as_ints() {
        require!(numbers.iter().all(|&number| i32::try_from(number).is_ok()));
        return Some(x.graph.constant(x.as_tensor()?.cast(DType::I32).ok()?));
    }
    let source = x.unshaped().producer()?;
    let narrow = match source.name() {
        ArgMax::NAME | ArgMin::NAME => {
            source.copy(&source.operands()).emit_as(source.ty().with_element(Type::I32))
        }
        Cast::NAME => {
            let input = source.operand(0)?;
            let fits = element::BOOL | element::I8 | element::I16 | element::I32;
            element::is_in(input.ty(), fits).then(|| input.cast(Type::I32))?
        }
        _ => return None,
    };
    narrow.reshape(x.shape()?)
}

fn narrow_operands<'g>(site: Site<'g>) -> Option<Expr<'g>> {
    let operands = site.operands();
    require!(operands.iter().any(|operand| operand.element() == Type::I64));
    require!(site.ty().element() != Type::I64);
    let narrow = |x: Expr<'g>| if x.element() == Type::I64 { narrowed(x) } else { Some(x) };
    let operands = operands.into_iter().map(narrow).collect::<Option<Vec<_>>>()?;
    Some(site.copy(&operands).emit_as(site.ty()))
}

/// A vector of conditions picks along the first axis, not along the last.
fn broadcasting_select(site: Site, Select { condition, x, y }: Select) -> Option<Expr> {
    let condition = site.expr(condition);
    let mut aligned = condition.shape()?.to_vec();
    aligned.resize(site.expr(x).rank()?, 1);
    let condition = condition.reshape(&aligned)?.value;
    Some(site.graph.emit_as(site.ty(), SelectV2 { condition, x, y }))
}

fn select_by_arithmetic(site: Site, _: SelectV2) -> Option<Expr> {
    let [condition, x, y] = site.inputs()?;
    require!(x.element() == Type::I32);
    let otherwise = !condition;
    Some(x * condition.cast(Type::I32) + y * otherwise.cast(Type::I32))
}

fn one_hot(site: Site, op: OneHot) -> Option<Expr> {
    let [indices, _, on, off] = site.inputs()?;
    let mut column = site.result()?.sizes()?.to_vec();
    let axis = shape::axis(op.axis.into(), column.len()).ok()?;
    let depth = std::mem::replace(&mut column[axis], 1);
    require!(depth <= 1 << 20);
    let mut row = vec![1; column.len() - axis];
    row[0] = depth as usize;
    let classes = Tensor::from_vec(&row, (0..depth).collect()).cast(indices.ty().dtype()?).ok()?;
    let is_hot = indices.reshape(&column)?.equal(site.graph.constant(classes));
    if (on.as_splat(), off.as_splat()) == (Some(1.0), Some(0.0)) {
        return Some(is_hot.cast(site.ty().element()));
    }
    let select = SelectV2 { condition: is_hot.value, x: on.value, y: off.value };
    Some(site.graph.emit_as(site.ty(), select))
}

/// DIV rounds towards zero, which is one too many where a remainder has not the divisor's sign.
fn floor_div(site: Site, FloorDiv { lhs, rhs }: FloorDiv) -> Option<Expr> {
    let (dividend, divisor) = (site.expr(lhs), site.expr(rhs));
    require!(dividend.element() == Type::I32);
    let quotient = dividend / divisor;
    let is_over = ((dividend - quotient * divisor) * divisor.sign()).less(0.0);
    Some(quotient - is_over.cast(Type::I32))
}

fn floor_mod(site: Site, FloorMod { lhs, rhs }: FloorMod) -> Option<Expr> {
    let quotient = floor_div(site, FloorDiv { lhs, rhs })?;
    Some(site.expr(lhs) - quotient * site.expr(rhs))
}

fn reduce_any(site: Site, any: ReduceAny) -> Option<Expr> {
    let ReduceAny { input, reduction_indices, keep_dims } = any;
    let input = (!site.expr(input)).value;
    let none = site.graph.emit(ReduceAll { input, reduction_indices, keep_dims });
    Some(site.graph.emit_as(site.ty(), LogicalNot { lhs: none.value }))
}

fn booleans_as_bytes(site: Site) -> Option<Expr> {
    let byte = Type::from_dtype(DType::I8);
    require!(site.ty().element() == Type::BOOL);
    let mut operands = site.operands();
    // A condition comes before the data, and stays what it is.
    for operand in operands.iter_mut().skip(site.read(Spec::of)?.data) {
        if operand.element() == Type::BOOL {
            *operand = operand.cast(byte);
        }
    }
    Some(site.copy(&operands).emit_as(site.ty().with_element(byte)).cast(Type::BOOL))
}
