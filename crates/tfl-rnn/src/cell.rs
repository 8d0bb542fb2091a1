//! Recognizing one step of an LSTM by what it computes:
//!
//! ```text
//! c' = sigmoid(f) * c + sigmoid(i) * tanh(g)
//! h' = sigmoid(o) * tanh(c')
//! ```
//!
//! Each of `i`, `f`, `g` and `o` is an affine function of the input and of `h`, however it is spelled.
//! It is found by walking back from the gate through sums, dense layers and slices, while keeping
//! track of the columns that end up in the gate. So four layers and one layer that is split in four
//! give the same weights.

use tfmill_ir::{DType, Ir, Op, Query, Scalar, Tensor, Value, View, require};
use tfmill_rewrite::either_order;
use tfmill_tensor::{BinaryOp, Span};
use tfmill_tfl::inspect::{is_linear, split_axis, unshaped};
use tfmill_tfl::*;

/// No gate is spelled in more nested ops.
const DEEPEST: usize = 8;

pub struct Cell {
    pub input: Value,
    /// The input, forget, cell and output gates.
    pub gates: [Gate; 4],
}

/// A value that the loop carries.
#[derive(Clone, Copy)]
pub struct State {
    pub before: Value,
    pub after: Value,
}

pub struct Gate<T = Tensor> {
    pub input_weights: T,
    pub recurrent_weights: T,
    pub bias: T,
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
    let [a, b] = operands(ir, value, Mul::NAME)?;
    either_order(a, b, |gate, x| Some((operands::<1>(ir, gate, Logistic::NAME)?[0], other(x)?)))
}

impl Cell {
    pub fn of(ir: &Ir, hidden: State, memory: State) -> Option<Cell> {
        let State { before: h, after: next_h } = hidden;
        let State { before: c, after: next_c } = memory;
        let tanh = |value| operands(ir, value, Tanh::NAME).map(|[input]| input);
        let (output, ()) = gated(ir, next_h, |it| (tanh(it)? == same(ir, next_c)).then_some(()))?;
        let [a, b] = operands(ir, next_c, Add::NAME)?;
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
        let gates = sums.iter().map(|sum| sum.gate(input, h, units)).collect::<Option<Vec<_>>>()?;
        Some(Cell { input, gates: gates.try_into().ok()? })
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
            Add::NAME => ir.operands(op).iter().try_for_each(|&term| {
                require!(ir.const_tensor(term).is_some() || ir.ty(term) == ir.ty(value));
                self.add(ir, term, columns, depth)
            }),
            FullyConnected::NAME => {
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
    let whole = data(ir, op).filter(|&whole| ir.rank(whole) == Some(2))?;
    require!(ir.ty(whole).dim(0)? == ir.ty(part).dim(0)?);
    let offset = match ir.name(op) {
        Split::NAME | SplitV::NAME => {
            require!(split_axis(ir, op)? == 1);
            let before = &ir.results(op)[..ir.position(part)];
            before.iter().map(|&it| ir.ty(it).dim(1)).sum::<Option<i64>>()?
        }
        Slice::NAME => *ir.const_ints(ir.view::<Slice>(op)?.begin)?.get(1)?,
        StridedSlice::NAME => {
            let slice = strided_slice_of(&Query::new(ir, op))?;
            let slice = slice.resolve(ir.shape(whole)?).ok()?;
            require!(slice.sources == [Some(0), Some(1)] && slice.axes[0].whole);
            slice.axes[1].start.filter(|_| slice.axes[1].step == Some(1))?
        }
        _ => return None,
    };
    Some((whole, usize::try_from(offset).ok()?))
}
