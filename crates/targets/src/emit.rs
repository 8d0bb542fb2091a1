//! Shorthands for the ops that other forms are made of.

use tfmill_ir::{Builder, Ir, Name, Op, OpState, Scalar, Tensor, Type, Value, require};
use tfmill_kernels::shape;
use tfmill_tfl::{Activation, Concatenation, Family, QConst, Slice, build, family};

pub const ACTIVATION: Name = "fused_activation_function";

/// The sizes of `value`, if all are known and none is zero.
pub fn sizes(ir: &Ir, value: Value) -> Option<&'static [i64]> {
    ir.shape(value).filter(|_| ir.ty(value).num_elements() > Some(0))
}

/// What `value` is a reshape of, or else itself.
pub fn unshaped(ir: &Ir, value: Value) -> Value {
    let source = |&value: &Value| {
        ir.operand(ir.defining_op(value).filter(|&op| family(ir, op) == Family::Reshape)?, 0)
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

/// The numbers of a constant, whether it is quantized or not.
pub fn real_constant(ir: &Ir, value: Value) -> Option<Tensor> {
    match ir.def_as::<QConst>(value) {
        Some(stored) => ir.ty(value).quant()?.dequantize(stored.value.as_tensor()?),
        None => ir.const_tensor(value),
    }
}

pub fn is_linear(ir: &Ir, op: Op) -> bool {
    ir.get(op, ACTIVATION).is_none_or(|it: Activation| it == Activation::None)
}

/// An op with the name and attributes of `op`.
pub fn like(ir: &Ir, op: Op, operands: &[Value]) -> OpState {
    OpState::of(ir.name(op), operands).attrs(ir.attrs(op).clone())
}

/// The shape of four axes in which `axis` is the third. Every target works along that one.
pub fn around(sizes: &[i64], axis: usize) -> [i64; 4] {
    [1, shape::product(&sizes[..axis]), sizes[axis], shape::product(&sizes[axis + 1..])]
}

pub trait Emit {
    /// A scalar with the elements of `like`, unless those are quantized.
    fn number(&mut self, like: Value, number: f64) -> Option<Value>;
    /// An op of two operands, without an activation.
    fn binary(&mut self, name: Name, lhs: Value, rhs: Value) -> Value;
    fn with_number(&mut self, name: Name, lhs: Value, number: f64) -> Option<Value>;
    fn cast(&mut self, input: Value, element: Type) -> Value;
    fn reshape(&mut self, input: Value, sizes: &[i64]) -> Option<Value>;
    /// Reshapes to the type of the op that is being rewritten.
    fn as_root(&mut self, input: Value) -> Option<Value>;
    fn concat(&mut self, parts: &[Value], axis: usize) -> Option<Value>;
    fn slice(&mut self, input: Value, axis: usize, start: i64, length: i64) -> Option<Value>;
}

impl Emit for Builder<'_> {
    fn number(&mut self, like: Value, number: f64) -> Option<Value> {
        let dtype = self.ty(like).dtype().filter(|_| self.ty(like).quant().is_none())?;
        let scalar = Tensor::splat(dtype, &[], Scalar::Float(number)).ok()?;
        Some(self.constant_in("tfl", scalar))
    }

    fn binary(&mut self, name: Name, lhs: Value, rhs: Value) -> Value {
        let state = OpState::of(name, &[lhs, rhs]);
        let fuses = self.lookup_def(name).is_inherent(ACTIVATION);
        self.emit(if fuses { state.attr(ACTIVATION, Activation::None) } else { state })
    }

    fn with_number(&mut self, name: Name, lhs: Value, number: f64) -> Option<Value> {
        let rhs = self.number(lhs, number)?;
        Some(self.binary(name, lhs, rhs))
    }

    fn cast(&mut self, input: Value, element: Type) -> Value {
        self.emit_as(self.ty(input).with_element(element), OpState::of("tfl.cast", &[input]))
    }

    fn reshape(&mut self, input: Value, sizes: &[i64]) -> Option<Value> {
        let source = unshaped(self, input);
        let ready = [input, source].into_iter().find(|&it| self.shape(it) == Some(sizes));
        ready.or_else(|| build::reshape(self, source, sizes))
    }

    fn as_root(&mut self, input: Value) -> Option<Value> {
        self.reshape(input, self.root_type().shape()?)
    }

    fn concat(&mut self, parts: &[Value], axis: usize) -> Option<Value> {
        match parts {
            [] => None,
            &[only] => Some(only),
            _ => Some(self.emit(Concatenation {
                values: parts.to_vec(),
                axis: axis as i32,
                fused_activation_function: Activation::None,
            })),
        }
    }

    fn slice(&mut self, input: Value, axis: usize, start: i64, length: i64) -> Option<Value> {
        let mut size = self.shape(input)?.to_vec();
        let whole = std::mem::replace(size.get_mut(axis)?, length);
        require!(start >= 0 && length > 0 && length <= whole.checked_sub(start)?);
        if length == whole {
            return Some(input);
        }
        let begin: Vec<_> = (0..size.len()).map(|at| if at == axis { start } else { 0 }).collect();
        let ty = self.ty(input).with_shape(&size);
        let (begin, size) = (build::ints(self, &begin)?, build::ints(self, &size)?);
        Some(self.emit_as(ty, Slice { input, begin, size }))
    }
}
