//! The method for inputs that have a range or a cast.
//!
//! Ops are taken in order. Each value that has a grid is replaced by the floats that its bytes stand
//! for, and an op that can take the bytes goes back to them. The floats that then have no use go.

use super::bytes::{Bytes, grid};
use super::{CompositeOptions, call_library, hybrid};
use crate::choices::Opset;
use crate::grids;
use crate::library::{DEQUANTIZE, Output, QUANTIZE, function_name};
use crate::same_grid;
use crate::spot::{self, Lifted, call, constant_behind};
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Op, QuantType, Tensor, Type, Value, require};

/// Whether anything has changed.
pub fn lower(ir: &mut Ir, function: Op, options: &CompositeOptions) -> bool {
    let (mut lowering, before) =
        (Lowering { bytes: FxHashMap::default(), options }, ir.op_capacity());
    for op in ir.descendants(function) {
        if !ir.is_erased(op) {
            lowering.visit(&mut Builder::before(ir, op), op);
        }
    }
    ir.op_capacity() > before
}

struct Lowering<'a> {
    /// For quantized values, and for the floats that were made from them, the plain bytes.
    bytes: FxHashMap<Value, Bytes>,
    options: &'a CompositeOptions,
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

impl Lowering<'_> {
    fn visit(&mut self, b: &mut Builder, op: Op) -> Option<()> {
        let (input, result) = (b.operand(op, 0)?, b.result(op)?);
        let bytes = match b.name(op) {
            "quantization.qcast" => {
                let bytes = self.quantize(b, input, grids::stated_by(b, op)?)?;
                self.bytes.insert(result, bytes);
                return Some(());
            }
            "quantization.scast" => {
                let quant = b.ty(result).quant().filter(grids::is_signed_byte)?.clone();
                self.bytes.insert(result, Bytes { value: input, quant });
                return Some(());
            }
            "quantization.stats" => self.quantize(b, input, grids::stated_by(b, op)?)?,
            "quantization.dcast" => self.bytes.get(&input)?.clone(),
            "tf.PartitionedCall" => return self.spot(b, op),
            _ => self.same_grid(b, op)?,
        };
        self.give(b, op, bytes);
        Some(())
    }

    /// Replaces `op` by the floats that `bytes` stand for.
    fn give(&mut self, b: &mut Builder, op: Op, bytes: Bytes) {
        let is_stored = b.constant_attr(bytes.value).is_some();
        let value = if is_stored { b.apply("tf.Identity", &[bytes.value]) } else { bytes.value };
        let real = adapt(b, DEQUANTIZE, value, &bytes.quant, b.root_type());
        b.replace(op, &[real]);
        self.bytes.insert(real, bytes);
    }

    fn quantize(&self, b: &mut Builder, real: Value, quant: QuantType) -> Option<Bytes> {
        if let Some(known) = self.bytes.get(&real).filter(|known| known.quant == quant) {
            return Some(known.clone());
        }
        if let Some(constant) = b.const_tensor(real) {
            return Some(Bytes { value: b.constant_in("tf", quant.quantize(&constant)?), quant });
        }
        require!(quant.axis().is_none() || b.rank(real).is_some());
        let mut value = adapt(b, QUANTIZE, real, &quant, b.ty(real).with_element(Type::I8));
        // The library clamps only to what a byte holds.
        let ends = [
            ("tf.Maximum", quant.range.0 as i8, i8::MIN),
            ("tf.Minimum", quant.range.1 as i8, i8::MAX),
        ];
        for (name, end, _) in ends.into_iter().filter(|(_, end, widest)| end != widest) {
            let end = b.constant_in("tf", Tensor::scalar(end));
            value = b.apply(name, &[value, end]);
        }
        Some(Bytes { value, quant })
    }

    fn keeps_bytes(&self, ir: &Ir, op: Op) -> bool {
        same_grid::takes_bytes(ir, op) && (self.options.round_averages || !ir.is(op, "tf.AvgPool"))
    }

    fn same_grid(&self, b: &mut Builder, op: Op) -> Option<Bytes> {
        require!(self.keeps_bytes(b, op));
        let Bytes { value, quant } = self.bytes.get(&b.operand(op, 0)?)?.clone();
        require!(quant.axis().is_none() && b.constant_attr(value).is_none());
        Some(Bytes { value: same_grid::on_bytes(b, op, &[value]), quant })
    }

    fn weights(&self, b: &mut Builder, lifted: Lifted) -> Option<Bytes> {
        let per_channel = self.options.enable_per_channel_quantization;
        match self.bytes.get(&lifted.weights(b)) {
            Some(stated) => stated.clone().fitting(b, lifted),
            None => Bytes::of_weights(b, lifted, per_channel, grids::for_weights),
        }
    }

    fn spot(&mut self, b: &mut Builder, op: Op) -> Option<()> {
        let lifted = Lifted::of(b, op)?;
        let layer = lifted.spot.layer;
        if layer.looks_up() {
            let table = self.weights(b, lifted)?;
            return hybrid::call_with(
                b,
                lifted,
                &function_name(lifted.spot, Output::Exact),
                &table,
            );
        }
        let input =
            self.bytes.get(&lifted.input(b)).filter(|it| it.quant.axis().is_none())?.clone();
        let weights = self.weights(b, lifted)?;
        let mut operands = b.operands(op).to_vec();
        (operands[layer.input], operands[layer.weights]) = (input.value, weights.value);
        let mut sums = None;
        if let Some(bias) = lifted.bias(b) {
            let quant = grids::for_sums(&input.quant, &weights.quant, 0)?;
            let integers = grids::bias_integers(&self.real_constant(b, bias)?, &quant)?;
            (operands[layer.count], sums) = (b.constant_in("tf", integers), Some(quant));
        }
        let statement = b.single_user(b.result(op)?);
        let stated = statement.and_then(|user| grids::stated_by(b, user));
        let stated = stated.filter(|it| it.axis().is_none() && it.range == (-128, 127));
        let unrounded = statement.filter(|_| stated.is_some()).and_then(|it| self.needless(b, it));
        let output = match (&stated, &unrounded) {
            (None, _) => Output::Exact,
            (_, Some(_)) => Output::Clamped,
            (_, None) => Output::Bytes,
        };
        operands.extend(grid(b, &input.quant, None));
        let [scales, zero_points] = grid(b, &weights.quant, None);
        let zero = b.constant_in("tf", Tensor::scalar(0i32));
        operands.extend([scales, if weights.has_grids_last(b) { zero_points } else { zero }]);
        for quant in sums.iter().chain(&stated) {
            operands.extend(grid(b, quant, None));
        }
        let element = if output == Output::Bytes { Type::I8 } else { Type::F32 };
        let value =
            call_library(b, lifted, &function_name(lifted.spot, output), &operands, element)?;
        match stated.filter(|_| output == Output::Bytes) {
            Some(quant) => self.give(b, op, Bytes { value, quant }),
            None => {
                unrounded.into_iter().flatten().chain([op]).for_each(|it| b.replace(it, &[value]))
            }
        }
        Some(())
    }

    /// The numbers of a bias, which may have been rounded already.
    fn real_constant(&self, ir: &Ir, real: Value) -> Option<Tensor> {
        if let Some(Bytes { value, quant }) = self.bytes.get(&real) {
            return quant.dequantize(&ir.const_tensor(*value)?);
        }
        let constant = constant_behind(ir, real).filter(|it| it.dtype().is_float())?;
        let cast = ir.defined_by(real, "quantization.dcast");
        cast.map_or(Some(constant.clone()), |it| ir.operand_types(it)[0].quant()?.snap(&constant))
    }

    /// For XLA, the ops that give the floats of a grid which no op takes as bytes.
    fn needless(&self, ir: &Ir, statement: Op) -> Option<Vec<Op>> {
        require!(self.options.target_opset == Opset::Xla);
        let ends: Vec<Op> = match ir.name(statement) {
            "quantization.stats" => vec![statement],
            _ => ir.users(ir.result(statement)?).collect(),
        };
        require!(ends.iter().all(|&it| it == statement || ir.is(it, "quantization.dcast")));
        let mut users = ends.iter().flat_map(|&end| ir.results(end)).flat_map(|&it| ir.users(it));
        let takes_bytes = |user| spot::is_quantizable(ir, user) || self.keeps_bytes(ir, user);
        (!users.any(takes_bytes)).then_some(ends)
    }
}
