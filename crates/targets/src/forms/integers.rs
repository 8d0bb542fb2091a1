//! Integers and booleans, for which small runtimes have few kernels.

use crate::emit::{Emit, like, sizes, unshaped};
use tfmill_ir::{DType, Op, OpState, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::*;

pub static RULES: &[Rule] = rules![
    "tfl.gather" | "tfl.gather_nd" | "tfl.arg_max" | "tfl.arg_min" => narrow_operands,
    "tfl.cast" | "tfl.one_hot" | "tfl.equal" | "tfl.not_equal" => narrow_operands,
    Select => broadcasting_select,
    SelectV2 => select_by_arithmetic,
    OneHot => one_hot,
    FloorDiv => floor_div,
    FloorMod => floor_mod,
    ReduceAny => reduce_any,
    "tfl.transpose" | "tfl.gather" | "tfl.gather_nd" | "tfl.select_v2" => booleans_as_bytes,
    "tfl.pad" | "tfl.padv2" | "tfl.dynamic_update_slice" => booleans_as_bytes,
];

/// The same numbers in 32 bits, where they are sure to fit.
fn narrowed(rw: &mut Rewriter, value: Value) -> Option<Value> {
    if let Some(numbers) = rw.const_ints(value) {
        require!(numbers.iter().all(|&number| i32::try_from(number).is_ok()));
        let numbers = rw.const_tensor(value)?.cast(DType::I32).ok()?;
        return Some(rw.constant(numbers));
    }
    let source = unshaped(rw, value);
    let op = rw.defining_op(source)?;
    let narrow = match rw.name(op) {
        "tfl.arg_max" | "tfl.arg_min" => {
            rw.emit_as(rw.ty(source).with_element(Type::I32), like(rw, op, rw.operands(op)))
        }
        "tfl.cast" => {
            let input = rw.operand(op, 0)?;
            let fits = element::BOOL | element::I8 | element::I16 | element::I32;
            element::is_in(rw.ty(input), fits).then(|| rw.cast(input, Type::I32))?
        }
        _ => return None,
    };
    rw.reshape(narrow, rw.shape(value)?)
}

fn narrow_operands(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let operands = rw.operands(op).to_vec();
    require!(operands.iter().any(|&operand| rw.element(operand) == Type::I64));
    require!(rw.root_type().element() != Type::I64);
    let narrow = |it| if rw.element(it) == Type::I64 { narrowed(rw, it) } else { Some(it) };
    let operands = operands.into_iter().map(narrow).collect::<Option<Vec<_>>>()?;
    Some(rw.emit_as(rw.root_type(), like(rw, op, &operands)))
}

/// A vector of conditions picks along the first axis, not along the last.
fn broadcasting_select(rw: &mut Rewriter, Select { condition, x, y }: Select) -> Option<Value> {
    let mut aligned = rw.shape(condition)?.to_vec();
    aligned.resize(rw.rank(x)?, 1);
    let condition = rw.reshape(condition, &aligned)?;
    Some(rw.emit_as(rw.root_type(), SelectV2 { condition, x, y }))
}

fn select_by_arithmetic(rw: &mut Rewriter, select: SelectV2) -> Option<Value> {
    require!(rw.element(select.x) == Type::I32);
    let otherwise = rw.apply("tfl.logical_not", &[select.condition]);
    let [x, y] = [(select.x, select.condition), (select.y, otherwise)].map(|(value, is_chosen)| {
        let factor = rw.cast(is_chosen, Type::I32);
        rw.binary("tfl.mul", value, factor)
    });
    Some(rw.binary("tfl.add", x, y))
}

fn one_hot(rw: &mut Rewriter, op: OneHot) -> Option<Value> {
    let mut column = sizes(rw, rw.result(rw.root())?)?.to_vec();
    let axis = shape::axis(op.axis.into(), column.len()).ok()?;
    let depth = std::mem::replace(&mut column[axis], 1);
    require!(depth <= 1 << 20);
    let mut row = vec![1; column.len() - axis];
    row[0] = depth as usize;
    let classes = Tensor::from_vec(&row, (0..depth).collect()).cast(rw.ty(op.indices).dtype()?);
    let (indices, classes) = (rw.reshape(op.indices, &column)?, rw.constant(classes.ok()?));
    let condition = rw.binary("tfl.equal", indices, classes);
    if (rw.const_splat(op.on_value), rw.const_splat(op.off_value)) == (Some(1.0), Some(0.0)) {
        return Some(rw.cast(condition, rw.root_type().element()));
    }
    Some(rw.emit_as(rw.root_type(), SelectV2 { condition, x: op.on_value, y: op.off_value }))
}

/// DIV rounds towards zero, which is one too many where a remainder has not the divisor's sign.
fn floor_div(rw: &mut Rewriter, FloorDiv { lhs, rhs }: FloorDiv) -> Option<Value> {
    require!(rw.element(lhs) == Type::I32);
    let quotient = rw.binary("tfl.div", lhs, rhs);
    let rest = remainder(rw, lhs, rhs, quotient);
    let direction = rw.apply("tfl.sign", &[rhs]);
    let directed = rw.binary("tfl.mul", rest, direction);
    let is_over = rw.with_number("tfl.less", directed, 0.0)?;
    let excess = rw.cast(is_over, Type::I32);
    Some(rw.binary("tfl.sub", quotient, excess))
}

fn floor_mod(rw: &mut Rewriter, FloorMod { lhs, rhs }: FloorMod) -> Option<Value> {
    let quotient = floor_div(rw, FloorDiv { lhs, rhs })?;
    Some(remainder(rw, lhs, rhs, quotient))
}

fn remainder(rw: &mut Rewriter, dividend: Value, divisor: Value, quotient: Value) -> Value {
    let whole = rw.binary("tfl.mul", quotient, divisor);
    rw.binary("tfl.sub", dividend, whole)
}

fn reduce_any(rw: &mut Rewriter, any: ReduceAny) -> Option<Value> {
    let ReduceAny { input, reduction_indices, keep_dims } = any;
    let input = rw.apply("tfl.logical_not", &[input]);
    let none = rw.emit(ReduceAll { input, reduction_indices, keep_dims });
    Some(rw.emit_as(rw.root_type(), OpState::of("tfl.logical_not", &[none])))
}

fn booleans_as_bytes(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (boolean, byte) = (Type::from_dtype(DType::Bool), Type::from_dtype(DType::I8));
    require!(rw.root_type().element() == boolean);
    let mut operands = rw.operands(op).to_vec();
    for operand in operands.iter_mut().skip(rw.is(op, "tfl.select_v2").into()) {
        if rw.element(*operand) == boolean {
            *operand = rw.cast(*operand, byte);
        }
    }
    let moved = rw.emit_as(rw.root_type().with_element(byte), like(rw, op, &operands));
    Some(rw.cast(moved, boolean))
}
