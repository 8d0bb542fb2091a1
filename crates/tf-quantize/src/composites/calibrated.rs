//! The method for inputs that have a range or a cast.
//!
//! Ops are taken in order. Each value that has a grid is replaced by the floats that its bytes stand
//! for, and an op that can take the bytes goes back to them. The floats that then have no use go.

use super::bytes::{Bytes, grid};
use super::{CompositeOptions, LibraryCall, hybrid};
use crate::choices::Opset;
use crate::grids;
use crate::library::{DEQUANTIZE, Output, QUANTIZE, function_name};
use crate::same_grid;
use crate::spot::{Lifted, call, constant_behind};
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Op, QuantType, Tensor, Type, Value, require};

pub(super) fn lower(ir: &mut Ir, function: Op, options: &CompositeOptions) -> Vec<LibraryCall> {
    let (bytes, unrounded, calls) = Default::default();
    let mut lowering = Lowering { bytes, unrounded, calls, options };
    for op in ir.descendants(function) {
        lowering.visit(&mut Builder::before(ir, op), op);
    }
    lowering.calls
}

struct Lowering<'a> {
    /// For quantized values, and for the floats that were made from them, the plain bytes.
    bytes: FxHashMap<Value, Bytes>,
    /// For the bytes that a layer gives, its result before that is rounded.
    unrounded: FxHashMap<Value, Value>,
    calls: Vec<LibraryCall>,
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
        let real = self.unrounded.get(&bytes.value).copied().unwrap_or_else(|| {
            let is_stored = b.constant_attr(bytes.value).is_some();
            let value =
                if is_stored { b.apply("tf.Identity", &[bytes.value]) } else { bytes.value };
            adapt(b, DEQUANTIZE, value, &bytes.quant, b.root_type())
        });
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

    fn same_grid(&self, b: &mut Builder, op: Op) -> Option<Bytes> {
        require!(
            same_grid::takes_bytes(b, op)
                && (self.options.round_averages || !b.is(op, "tf.AvgPool"))
        );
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
            let name = function_name(lifted.spot, Output::Exact);
            self.calls.push(hybrid::call_with(b, lifted, &name, &table)?);
            return Some(());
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
        let stated = b.single_user(b.result(op)?).and_then(|user| grids::stated_by(b, user));
        let stated = stated.filter(|it| it.axis().is_none() && it.range == (-128, 127));
        operands.extend(grid(b, &input.quant, None));
        let [scales, zero_points] = grid(b, &weights.quant, None);
        let zero = b.constant_in("tf", Tensor::scalar(0i32));
        operands.extend([scales, if weights.has_grids_last(b) { zero_points } else { zero }]);
        for quant in sums.iter().chain(&stated) {
            operands.extend(grid(b, quant, None));
        }
        let Some(quant) = stated else {
            let real = self.call(b, lifted, Output::Exact, &operands)?;
            b.replace(op, &[real]);
            return Some(());
        };
        // Where both calls stay, XLA finds that they share their product.
        let is_for_xla = self.options.target_opset == Opset::Xla;
        let unrounded =
            is_for_xla.then(|| self.call(b, lifted, Output::Clamped, &operands)).flatten();
        let value = self.call(b, lifted, Output::Bytes, &operands)?;
        self.unrounded.extend(unrounded.map(|real| (value, real)));
        self.give(b, op, Bytes { value, quant });
        Some(())
    }

    fn call(
        &mut self,
        b: &mut Builder,
        lifted: Lifted,
        output: Output,
        operands: &[Value],
    ) -> Option<Value> {
        let element = if output == Output::Bytes { Type::I8 } else { Type::F32 };
        let call =
            LibraryCall::new(b, lifted, &function_name(lifted.spot, output), operands, element)?;
        self.calls.push(call);
        Some(call.result)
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
}
