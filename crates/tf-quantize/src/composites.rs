//! `quant-quantize-composite-functions`: the calls of composite functions whose inputs have ranges
//! become calls into the library, and all quantized types become plain bytes.

use crate::grids;
use crate::library::{DEQUANTIZE, QUANTIZE, function_name};
use crate::spot::{ATTR_MAP, COMPOSITE, QUANT_TRAIT, Spot, call};
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Mapping, Op, OpState, QuantType, Result, Tensor, Type, Value};
use tfmill_ir::{ensure, require};
use tfmill_rewrite::{Greedy, Pass, Run};

pub static QUANTIZE_COMPOSITES: Pass = Pass::on_module(
    "quant-quantize-composite-functions",
    "Calls the quantized library in place of the composite functions that have ranges",
    quantize_all,
);

fn quantize_all(ir: &mut Ir, module: Op, run: &mut Run) -> Result {
    let has_library = [QUANTIZE, DEQUANTIZE].iter().all(|name| ir.lookup(module, name).is_some());
    ensure!(has_library, "lacks the library that quant-insert-quantized-functions adds");
    for function in ir.functions(module) {
        let mut lowering = Lowering::default();
        for op in ir.descendants(function) {
            lowering.visit(&mut Builder::before(ir, op), op);
        }
        if lowering.bytes.is_empty() {
            continue;
        }
        for op in ir.descendants(function).into_iter().rev() {
            let is_adaptor = ir
                .callee(op)
                .and_then(|it| ir.symbol_name(it))
                .is_some_and(|it| [QUANTIZE, DEQUANTIZE].contains(&it));
            if ir.is_dead(op) || (is_adaptor && ir.is_unused(op)) {
                ir.erase(op);
            }
        }
        Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, function)?;
    }
    run.print(crate::summary::of(ir, module));
    Ok(())
}

#[derive(Clone)]
struct Bytes {
    value: Value,
    quant: QuantType,
}

/// For quantized values, and for the floats that were made from them, the plain bytes.
#[derive(Default)]
struct Lowering {
    bytes: FxHashMap<Value, Bytes>,
}

/// The scales and the zero points as constants, shaped for the axes from `quant`'s own to `rank`.
fn grid(b: &mut Builder, quant: &QuantType, rank: Option<usize>) -> [Value; 2] {
    let (scales, zero_points): (Vec<f32>, Vec<i32>) =
        quant.grids().iter().map(|it| (it.0 as f32, it.1 as i32)).unzip();
    let trailing = quant.axis().zip(rank).map_or(0, |(axis, rank)| rank.saturating_sub(axis + 1));
    let shape: Vec<_> =
        quant.axis().map(|_| scales.len()).into_iter().chain(vec![1; trailing]).collect();
    [Tensor::from_vec(&shape, scales), Tensor::from_vec(&shape, zero_points)]
        .map(|it| b.constant_in("tf", it))
}

fn adapt(
    b: &mut Builder,
    function: &'static str,
    value: Value,
    quant: &QuantType,
    ty: Type,
) -> Value {
    let [scale, zero_point] = grid(b, quant, b.rank(value));
    b.emit_as(ty, call(function, &[value, scale, zero_point]))
}

impl Lowering {
    fn visit(&mut self, b: &mut Builder, op: Op) -> Option<()> {
        let (input, result) = (b.operand(op, 0)?, b.result(op)?);
        let bytes = match b.name(op) {
            "quantization.qcast" => {
                let bytes = self.quantize(b, input, grids::stated_by(b, op)?)?;
                self.bytes.insert(result, bytes);
                return Some(());
            }
            "quantization.stats" => self.quantize(b, input, grids::stated_by(b, op)?)?,
            "quantization.dcast" => self.bytes.get(&input)?.clone(),
            "tf.PartitionedCall" => return self.spot(b, op),
            "tf.AvgPool" | "tf.MaxPool" | "tf.Reshape" => self.same_grid(b, op)?,
            _ => return None,
        };
        self.give(b, op, bytes);
        Some(())
    }

    /// Replaces `op` by the floats that `bytes` stand for.
    fn give(&mut self, b: &mut Builder, op: Op, bytes: Bytes) {
        let real = adapt(b, DEQUANTIZE, bytes.value, &bytes.quant, b.root_type());
        b.replace(op, &[real]);
        self.bytes.insert(real, bytes);
    }

    fn quantize(&self, b: &mut Builder, real: Value, quant: QuantType) -> Option<Bytes> {
        if let Some(known) = self.bytes.get(&real).filter(|known| known.quant == quant) {
            return Some(known.clone());
        }
        let value = match b.const_tensor(real) {
            Some(constant) => b.constant_in("tf", quant.quantize(&constant)?),
            None => adapt(b, QUANTIZE, real, &quant, b.ty(real).with_element(Type::I8)),
        };
        Some(Bytes { value, quant })
    }

    fn same_grid(&self, b: &mut Builder, op: Op) -> Option<Bytes> {
        let Bytes { value, quant } = self.bytes.get(&b.operand(op, 0)?)?.clone();
        require!(quant.axis().is_none());
        let cast = |b: &mut Builder, value: Value, element| {
            b.emit_as(
                b.ty(value).with_element(element),
                OpState::of("tf.Cast", &[value]).attr("Truncate", false),
            )
        };
        // There is no kernel that averages bytes.
        let averages = b.is(op, "tf.AvgPool");
        let mut operands = b.operands(op).to_vec();
        operands[0] = if averages { cast(b, value, Type::F32) } else { value };
        let state =
            OpState::of(b.name(op), &operands).attrs(b.attrs(op).filtered(|name| name != "T"));
        let mut value = b.emit_as(b.root_type().with_element(b.element(operands[0])), state);
        if averages {
            let rounded = b.apply("tf.Round", &[value]);
            value = cast(b, rounded, Type::I8);
        }
        Some(Bytes { value, quant })
    }

    fn weights(&self, b: &mut Builder, real: Value) -> Option<Bytes> {
        self.bytes.get(&real).cloned().or_else(|| {
            let quant = grids::for_weights(&b.const_tensor(real)?, None)?;
            self.quantize(b, real, quant)
        })
    }

    fn spot(&mut self, b: &mut Builder, op: Op) -> Option<()> {
        let composite = b
            .callee(op)
            .filter(|&it| b.flag(it, COMPOSITE) && b.attrs(op).contains(QUANT_TRAIT))?;
        let (spot, ops) = Spot::ending_at(b, b.defining_op(*b.returned(composite).first()?)?)?;
        let input =
            self.bytes.get(&b.operand(op, 0)?).filter(|it| it.quant.axis().is_none())?.clone();
        let weights = self.weights(b, b.operand(op, 1)?)?;
        require!(
            weights.quant.axis().is_none() || scales_follow_outputs(b, spot, ops[0], &weights)
        );
        let (mut operands, mut quants) =
            (vec![input.value, weights.value], vec![input.quant.clone(), weights.quant.clone()]);
        if spot.bias {
            let bias = b.const_tensor(b.operand(op, 2)?)?;
            let quant = grids::for_sums(&input.quant, &weights.quant, 0)?;
            let integers = grids::bias_integers(&bias, &quant)?;
            operands.push(b.constant_in("tf", integers));
            quants.push(quant);
        }
        operands.extend(b.operand(op, 3).filter(|&shape| b.element(shape) == Type::I32));
        require!(operands.len() == b.operands(op).len());
        let output = b
            .single_user(b.result(op)?)
            .and_then(|user| grids::stated_by(b, user))
            .filter(|it| it.axis().is_none());
        for quant in quants.iter().chain(&output) {
            operands.extend(grid(b, quant, None));
        }
        let ty = b.root_type().with_element(if output.is_some() { Type::I8 } else { Type::F32 });
        let function = specialize(b, &function_name(spot, output.is_none()), ops[0], &operands)?;
        let value = b.emit_as(ty, call(function, &operands));
        match output {
            Some(quant) => self.give(b, op, Bytes { value, quant }),
            None => b.replace(op, &[value]),
        }
        Some(())
    }
}

/// Whether the weights' scales lie along their last axis, and so do the layer's output channels.
fn scales_follow_outputs(ir: &Ir, spot: Spot, layer: Op, weights: &Bytes) -> bool {
    let ty = ir.ty(weights.value);
    let is_last = weights.quant.axis().map(|axis| axis + 1) == ty.rank();
    let is_transposed = ir.flag(layer, "transpose_b") || ir.flag(layer, "adj_y");
    let is_split = spot.layer.op == "tf.DepthwiseConv2dNative" && ty.dim(2) != Some(1);
    is_last && !is_transposed && !is_split && !spot.reshape && spot.layer.op != "tf.Einsum"
}

/// Copies a function of the library for these operands, with the attributes of `layer`.
fn specialize(ir: &mut Ir, name: &str, layer: Op, operands: &[Value]) -> Option<&'static str> {
    let general =
        ir.lookup(layer, name).filter(|&it| ir.function_args(it).len() == operands.len())?;
    let copy = ir.clone_op(general, &mut Mapping::default());
    for (arg, ty) in ir.function_args(copy).to_vec().into_iter().zip(ir.types(operands)) {
        ir.set_type(arg, ty);
    }
    ir.sync_signature(copy);
    let twin = *ir.find_all(copy, ir.name(layer)).first()?;
    ir.remove_attr(twin, ATTR_MAP);
    for &attr in crate::spot::Layer::of(ir, layer)?.attrs {
        if let Some(value) = ir.attr(layer, attr).cloned() {
            ir.set_attr(twin, attr, value);
        }
    }
    Some(ir.add_symbol(layer, copy))
}
