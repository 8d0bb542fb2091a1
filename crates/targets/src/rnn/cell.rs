//! Recognizing one step of an LSTM by what it computes:
//!
//! ```text
//! c' = sigmoid(f) * c + sigmoid(i) * tanh(g)
//! h' = sigmoid(o) * tanh(c')
//! ```
//!
//! Each of `i`, `f`, `g` and `o` is an affine function of the input and of `h`, however it is spelled.

use crate::emit::{is_linear, unshaped};
use tfmill_ir::{DType, Ir, Op, Scalar, Tensor, Value, require};
use tfmill_kernels::shape;
use tfmill_rewrite::either_order;
use tfmill_tensor::{BinaryOp, Span};
use tfmill_tfl::{Concatenation, FullyConnected, WeightsFormat};

/// No gate is spelled in more nested ops.
const DEEPEST: usize = 8;

pub struct Cell {
    pub input: Value,
    /// The input, forget, cell and output gates.
    pub gates: Vec<Gate>,
}

pub struct Gate {
    pub input_weights: Tensor,
    pub recurrent_weights: Tensor,
    pub bias: Tensor,
}

/// A sum of products of weights with values, and of constants, for some of the columns of a value.
#[derive(Default)]
struct Affine {
    products: Vec<(Value, Tensor)>,
    constants: Vec<Tensor>,
}

/// The operands of the op called `name` that gives `value`, with no activation and no broadcast.
fn operands<const N: usize>(ir: &Ir, value: Value, name: &str) -> Option<[Value; N]> {
    let op = ir.defined_by(same(ir, value), name).filter(|&op| is_linear(ir, op))?;
    let operands = ir.inputs(op)?;
    operands.iter().all(|&it| ir.ty(it) == ir.ty(value)).then(|| operands.map(|it| same(ir, it)))
}

/// Looks through the reshapes that only copy.
pub fn same(ir: &Ir, value: Value) -> Value {
    Some(unshaped(ir, value)).filter(|&source| ir.ty(source) == ir.ty(value)).unwrap_or(value)
}

/// `sigmoid(gate) * x`, as the gate and what `other` makes of `x`.
fn gated<T>(ir: &Ir, value: Value, other: impl Fn(Value) -> Option<T>) -> Option<(Value, T)> {
    let [a, b] = operands(ir, value, "tfl.mul")?;
    either_order(a, b, |gate, x| Some((operands::<1>(ir, gate, "tfl.logistic")?[0], other(x)?)))
}

impl Cell {
    /// Each state is its value before the step and after it.
    pub fn of(ir: &Ir, (h, next_h): (Value, Value), (c, next_c): (Value, Value)) -> Option<Cell> {
        let tanh = |value| operands(ir, value, "tfl.tanh").map(|[input]| input);
        let (output, ()) = gated(ir, next_h, |it| (tanh(it)? == same(ir, next_c)).then_some(()))?;
        let [a, b] = operands(ir, next_c, "tfl.add")?;
        let ((forget, ()), (admit, candidate)) = either_order(a, b, |kept, added| {
            gated(ir, kept, |it| (it == c).then_some(())).zip(gated(ir, added, tanh))
        })?;
        let units = usize::try_from(ir.ty(h).dim(1)?).ok()?;
        let sums = [admit, forget, candidate, output].map(|gate| {
            let mut sum = Affine::default();
            sum.add(ir, gate, Span::new(0, units), DEEPEST).map(|()| sum)
        });
        let sums = sums.into_iter().collect::<Option<Vec<_>>>()?;
        let input = sums[0].products.iter().map(|it| it.0).find(|&value| value != h)?;
        let gates = sums.iter().map(|sum| sum.gate(input, h, units)).collect::<Option<_>>()?;
        Some(Cell { input, gates })
    }
}

impl Affine {
    /// Adds these columns of a matrix.
    fn add(&mut self, ir: &Ir, value: Value, columns: Span, depth: usize) -> Option<()> {
        if let Some(constant) = ir.const_tensor(value) {
            require!(constant.dtype() == DType::F32);
            require!(constant.len() == constant.shape().last().copied().unwrap_or(1));
            let row = match constant.len() {
                1 => constant.reshape(&[1]).ok()?.broadcast_to(&[columns.len]),
                width => constant.reshape(&[width]).ok()?.slice_axis(0, columns),
            };
            self.constants.push(row.ok()?);
            return Some(());
        }
        let (value, depth) = (same(ir, value), depth.checked_sub(1)?);
        let op = ir.defining_op(value).filter(|&op| is_linear(ir, op))?;
        require!(ir.rank(value) == Some(2));
        match ir.name(op) {
            "tfl.add" => ir.operands(op).iter().try_for_each(|&term| {
                require!(ir.const_tensor(term).is_some() || ir.ty(term) == ir.ty(value));
                self.add(ir, term, columns, depth)
            }),
            "tfl.fully_connected" => {
                let layer: FullyConnected = ir.view(op)?;
                require!(layer.weights_format == WeightsFormat::Default);
                let weights = ir.const_tensor(layer.filter)?.slice_axis(0, columns).ok()?;
                self.add_product(ir, same(ir, layer.input), &weights)?;
                layer.bias.map_or(Some(()), |bias| self.add(ir, bias, columns, depth))
            }
            _ => {
                let (whole, offset) = columns_of(ir, op, value)?;
                self.add(ir, whole, Span::new(offset + columns.start, columns.len), depth)
            }
        }
    }

    /// One product with a concatenation is the sum of those with its parts.
    fn add_product(&mut self, ir: &Ir, input: Value, weights: &Tensor) -> Option<()> {
        let joined = ir.def_as::<Concatenation>(input).filter(|join| {
            [1, -1].contains(&join.axis)
                && ir.defining_op(input).is_some_and(|op| is_linear(ir, op))
        });
        let mut start = 0;
        for part in joined.map_or(vec![input], |join| join.values) {
            let &[_, width] = ir.shape(part)? else { return None };
            let columns = Span::new(start, usize::try_from(width).ok()?);
            self.products.push((same(ir, part), weights.slice_axis(1, columns).ok()?));
            start += columns.len;
        }
        (weights.shape().get(1) == Some(&start)).then_some(())
    }

    fn gate(&self, input: Value, hidden: Value, units: usize) -> Option<Gate> {
        require!(self.products.iter().all(|it| it.0 == input || it.0 == hidden));
        let weights_of =
            |value| total(self.products.iter().filter(|it| it.0 == value).map(|it| &it.1));
        let zeros = || Tensor::splat(DType::F32, &[units], Scalar::Float(0.0)).ok();
        Some(Gate {
            input_weights: weights_of(input)?,
            recurrent_weights: weights_of(hidden)?,
            bias: if self.constants.is_empty() { zeros() } else { total(self.constants.iter()) }?,
        })
    }
}

fn total<'a>(mut terms: impl Iterator<Item = &'a Tensor>) -> Option<Tensor> {
    let first = terms.next()?.clone();
    terms.try_fold(first, |sum, term| sum.zip(BinaryOp::Add, term).ok())
}

/// The matrix of which `op` gives some columns as `part`, and the first of those.
fn columns_of(ir: &Ir, op: Op, part: Value) -> Option<(Value, usize)> {
    let whole = crate::table::data(ir, op).filter(|&whole| ir.rank(whole) == Some(2))?;
    require!(ir.ty(whole).dim(0)? == ir.ty(part).dim(0)?);
    let offset = match ir.name(op) {
        "tfl.split" | "tfl.split_v" => {
            let axis = ir.operand(op, if ir.is(op, "tfl.split") { 0 } else { 2 })?;
            require!(shape::axis(ir.const_int(axis)?, 2).ok()? == 1);
            let before = &ir.results(op)[..ir.position(part)];
            before.iter().map(|&it| ir.ty(it).dim(1)).sum::<Option<i64>>()?
        }
        "tfl.slice" => *ir.const_ints(ir.operand(op, 1)?)?.get(1)?,
        "tfl.strided_slice" => {
            let slice = tfmill_tfl::strided_slice_of(&tfmill_ir::Query::new(ir, op))?;
            let slice = slice.resolve(ir.shape(whole)?).ok()?;
            require!(slice.sources == [Some(0), Some(1)] && slice.axes[0].whole);
            slice.axes[1].start.filter(|_| slice.axes[1].step == Some(1))?
        }
        _ => return None,
    };
    Some((whole, usize::try_from(offset).ok()?))
}
