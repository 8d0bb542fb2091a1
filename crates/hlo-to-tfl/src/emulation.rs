//! `compose-uniform-quantized-type`: layers that JAX's quantizer has spelled out in plain numbers.
//!
//! That quantizer rounds by calling functions named `uniform_quantize` and `uniform_dequantize`, with
//! the inverse of a scale and a zero point. Between them a layer multiplies the integers, takes the
//! zero points off, and scales the sums. The arithmetic is checked here, but the functions are known
//! only by their names, which is why no conversion runs this pass.

use crate::codes::Codes;
use crate::grids::{agree, product_scales, scales};
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Convolution, Dot};
use tfmill_ir::{DType, Ir, Op, OpState, QuantType, Tensor, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};

pub static COMPOSE_TYPES: Pass = Pass::on_functions(
    "compose-uniform-quantized-type",
    "Gives quantized types to the layers between calls of uniform_quantize and uniform_dequantize",
    |ir, function, _| Greedy::conversion(&[RULES]).run(ir, function),
);

static RULES: &[Rule] = rules!["func.call" => compose, "func.call" => drop_unused];

const QUANTIZE: &str = "uniform_quantize";

/// The first operand of a call to one of the two functions, and the grid that the others state.
fn call(ir: &Ir, value: Value, function: &str) -> Option<(Value, QuantType)> {
    let op = ir.defined_by(value, "func.call")?;
    require!(ir.attr(op, "callee")?.as_symbol()?.starts_with(function));
    let [input, inverse_scale, zero_point] = ir.inputs(op)?;
    let [real, stored] = if function == QUANTIZE { [input, value] } else { [value, input] };
    require!(
        [real, stored, zero_point].map(|it| ir.element(it)) == [Type::F32, Type::I8, Type::I8]
    );
    let scale = Some(1.0 / ir.const_splat(inverse_scale)? as f32)
        .filter(|it| it.is_normal() && *it > 0.0)?;
    let grid = (scale.into(), ir.const_splat(zero_point)? as i64);
    Some((input, QuantType::storage(true, 8, false).with_grids(None, &[grid])))
}

fn inputs<const N: usize>(ir: &Ir, value: Value, name: &str) -> Option<[Value; N]> {
    ir.inputs(ir.defined_by(value, name)?)
}

/// The integers that `value` is in a wider type.
fn widened(ir: &Ir, value: Value) -> Option<Value> {
    let [input] = inputs(ir, value, "stablehlo.convert")?;
    let is_wider = [Type::I32, Type::F32].contains(&ir.element(value));
    (is_wider && [Type::I8, Type::I32].contains(&ir.element(input))).then_some(input)
}

/// The numbers of a constant that varies along its last axis at most: one, or one for each position.
fn channels(ir: &Ir, mut value: Value) -> Option<Vec<f64>> {
    let mut keeps_last_axis = true;
    let numbers = loop {
        if let Some(numbers) = ir.const_tensor(value) {
            break numbers;
        }
        let op = ir.defining_op(value)?;
        match ir.name(op) {
            "stablehlo.broadcast_in_dim" => {
                let last = ir.rank(value)? as i64 - 1;
                keeps_last_axis &= ints(ir, op, "broadcast_dimensions")?.last() == Some(&last);
            }
            "stablehlo.reshape" => keeps_last_axis = false,
            _ => _ = widened(ir, value)?,
        }
        value = ir.operand(op, 0)?;
    };
    if let Some(all) = numbers.as_splat() {
        return Some(vec![all.as_f64()?]);
    }
    require!(keeps_last_axis && numbers.shape().last() == Some(&numbers.len()));
    numbers.to_f64s()
}

/// The bytes of weights, which may be written as floats.
fn bytes(ir: &Ir, value: Value) -> Option<Tensor> {
    let numbers = ir.const_tensor(widened(ir, value).unwrap_or(value))?;
    let bytes = numbers.cast(DType::I8).ok()?;
    let is_whole = || bytes.cast(DType::F32).is_ok_and(|back| back.same_contents(&numbers));
    (numbers.dtype() == DType::I8 || numbers.dtype() == DType::F32 && is_whole()).then_some(bytes)
}

fn quantized(rw: &mut Rewriter, (input, quant): (Value, QuantType)) -> Value {
    let ty = rw.ty(input).with_element(quant.ty());
    rw.emit_as(ty, OpState::of("stablehlo.uniform_quantize", &[input]))
}

fn compose(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (stored, result) = call(rw, rw.result(op)?, "uniform_dequantize")?;
    let (scaled, _) = call(rw, stored, QUANTIZE).filter(|it| it.1 == result)?;
    let [sums, factors] = inputs(rw, scaled, "stablehlo.multiply")?;
    let factors = channels(rw, factors).filter(|all| all.iter().all(|&factor| factor > 0.0))?;
    let (layer, operands) = match widened(rw, sums) {
        Some(sums) => of_activations(rw, sums, &factors)?,
        None => of_weights(rw, sums, &factors)?,
    };
    let state = OpState::of(rw.name(layer), &operands).attrs(rw.attrs(layer).clone());
    let stored = rw.emit_as(rw.ty(scaled).with_element(result.ty()), state);
    Some(rw.emit_as(rw.root_type(), OpState::of("stablehlo.uniform_dequantize", &[stored])))
}

/// `dot(a - zero_a, b - zero_b)`, and its quantized operands.
fn of_activations(rw: &mut Rewriter, sums: Value, factors: &[f64]) -> Option<(Op, [Value; 2])> {
    let layer = rw.defined_by(sums, "stablehlo.dot_general")?;
    let [a, b] = rw.inputs(layer)?.map(|centered| {
        let [steps, zero_point] = inputs(rw, centered, "stablehlo.subtract")?;
        let (input, quant) = call(rw, widened(rw, steps)?, QUANTIZE)?;
        (channels(rw, zero_point)? == [quant.grids()[0].1 as f64]).then_some((input, quant))
    });
    let (a, b) = (a?, b?);
    require!(agree(factors, &product_scales(&a.1, &b.1)?));
    Some((layer, [quantized(rw, a), quantized(rw, b)]))
}

/// `layer(x, weights) - layer(zero_x, weights)`, and its quantized operands.
fn of_weights(rw: &mut Rewriter, sums: Value, factors: &[f64]) -> Option<(Op, [Value; 2])> {
    let [products, offsets] = inputs(rw, sums, "stablehlo.subtract")?;
    let layer = rw.defining_op(products)?;
    let [steps, weights] = rw.inputs(layer)?;
    let (input, integers) = (call(rw, widened(rw, steps)?, QUANTIZE)?, bytes(rw, weights)?);
    let zero_point = input.1.grids()[0].1 as f64;
    let axis = match rw.name(layer) {
        "stablehlo.convolution" => convolved_axis(rw, layer, offsets, zero_point)?,
        "stablehlo.dot_general" => multiplied_axis(rw, layer, offsets, zero_point)?,
        _ => return None,
    };
    let (count, step) = (*integers.shape().get(axis)?, scales(&input.1)[0]);
    let grids: Vec<_> = factors.iter().cycle().take(count).map(|it| (it / step, 0)).collect();
    let quant = QuantType::storage(true, 8, false).with_grids(Some(axis), &grids);
    let weights = Codes { integers, quant }.emit_in_stablehlo(rw);
    Some((layer, [quantized(rw, input), weights]))
}

/// The axis of the kernel's channels, if `offsets` is the same convolution of the zero point.
fn convolved_axis(ir: &Ir, layer: Op, offsets: Value, zero_point: f64) -> Option<usize> {
    let (twin, layout) = (ir.defined_by(offsets, ir.name(layer))?, Convolution::of(ir, layer)?);
    let ([image, kernel], [zeros, same_kernel]) = (ir.inputs(layer)?, ir.inputs(twin)?);
    require!(ir.attrs(twin) == ir.attrs(layer) && ir.ty(zeros) == ir.ty(image));
    require!(channels(ir, zeros)? == [zero_point]);
    require!(bytes(ir, kernel)?.same_contents(&bytes(ir, same_kernel)?));
    require!(*layout.output.last()? == layout.output.len() as i64 - 1);
    Some(*layout.kernel.last()? as usize)
}

/// The axis of a matrix's columns, if `offsets` are their sums times the zero point.
fn multiplied_axis(ir: &Ir, layer: Op, offsets: Value, zero_point: f64) -> Option<usize> {
    let (dot, matrix) = (Dot::of(ir, layer)?, bytes(ir, ir.operand(layer, 1)?)?);
    let &[_, columns @ (1..)] = matrix.shape() else { return None };
    require!(dot.rhs_contracting_dimensions == [0] && dot.rhs_batching_dimensions.is_empty());
    let mut wanted = vec![0.0; columns];
    for (index, code) in matrix.to_vec::<i8>().into_iter().enumerate() {
        wanted[index % columns] += f64::from(code) * zero_point;
    }
    wanted.iter().zip(channels(ir, offsets)?.iter().cycle()).all(|(a, b)| a == b).then_some(1)
}

fn drop_unused(rw: &mut Rewriter, op: Op) -> Option<()> {
    call(rw, rw.result(op).filter(|_| rw.is_unused(op))?, QUANTIZE)?;
    rw.erase(op);
    Some(())
}
