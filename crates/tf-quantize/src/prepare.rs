//! The passes that state every grid as a pair of casts, for those who want to see or change them
//! before `quant-quantize-composite-functions`.

use crate::casts::{self, STATS, round_trip, source_type};
use crate::choices::{Method, Opset};
use crate::spot::{ATTR_MAP, DEPTHWISE, Layer, Lifted, is_composite};
use crate::{grids, same_grid};
use tfmill_ir::{Attr, Builder, Ir, Op, QuantType, Result, Tensor, require};
use tfmill_rewrite::{Greedy, Pass, Run, options};
use tfmill_tf_flow::calls::{copy_function, symbol};

options! {
    pub struct PrepareOptions {
        /// Take the ranges of quantization.stats ops too, and not only casts
        post_training_quantize: bool = false,
        /// A scale for each channel of a convolution's weights
        enable_per_channel_quantization: bool = false,
    }
}

pub static PREPARE_QUANTIZE: Pass<PrepareOptions> = Pass::on_module(
    "quant-prepare-quantize",
    "Turns ranges into casts, and spreads those to weights, biases and the ops that keep a grid",
    prepare,
);

options! {
    pub struct PrepareWeightsOptions {
        /// A scale for each channel of a convolution's weights
        enable_per_channel_quantization: bool = false,
    }
}

pub static PREPARE_WEIGHTS: Pass<PrepareWeightsOptions> = Pass::on_module(
    "quant-prepare-quantize-drq",
    "Gives casts to the weights of the composite functions that are marked for it",
    |ir, module, run| {
        let per_channel = run.options.enable_per_channel_quantization;
        for lifted in lifted_calls(ir, module) {
            state_weights(ir, lifted, per_channel, Method::Dynamic);
        }
        seal_constants(ir, module)
    },
);

options! {
    pub struct PreprocessOptions {
        /// XLA needs it only for a scale for each channel
        target_opset: Opset = Opset::Tf,
        /// No effect: all methods take the same filters
        quantization_method: Method = Method::Static,
        /// Whether weights will have a scale for each channel
        enable_per_channel_quantization: bool = false,
    }
}

pub static PREPROCESS: Pass<PreprocessOptions> = Pass::on_module(
    "quant-preprocess-op",
    "Writes lifted depthwise layers as grouped convolutions, whose channels lie along one axis",
    |ir, module, run| {
        if run.options.target_opset != Opset::Xla || run.options.enable_per_channel_quantization {
            for lifted in lifted_calls(ir, module) {
                group(ir, lifted);
            }
        }
        seal_constants(ir, module)
    },
);

fn lifted_calls(ir: &Ir, module: Op) -> Vec<Lifted> {
    ir.descendants(module).into_iter().filter_map(|op| Lifted::of(ir, op)).collect()
}

/// The quantizer's passes hand constants on as those of `arith`, with all of them ahead.
fn seal_constants(ir: &mut Ir, module: Op) -> Result {
    for op in ir.find_all(module, "tf.Const") {
        let is_numeric = ir.result_type(op).is_some_and(|ty| ty.is_int() || ty.is_float());
        if is_numeric && ir.attr(op, "value").and_then(Attr::ty) == ir.result_type(op) {
            ir.rename(op, "arith.constant");
            ir.edit_attrs(op, |attrs| *attrs = attrs.filtered(|name| name == "value"));
        }
    }
    Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, module)
}

fn group(ir: &mut Ir, lifted: Lifted) -> Option<()> {
    let filter =
        ir.const_tensor(lifted.weights(ir)).filter(|_| lifted.spot.layer.op == DEPTHWISE)?;
    let &[height, width, inputs, each] = filter.shape() else { return None };
    let filter = filter.reshape(&[height, width, 1, inputs * each]).ok()?;
    let composite = ir.callee(lifted.call)?;
    let name = ir.symbol_name(composite)?.to_string();
    let (copy, index) = (copy_function(ir, composite, &name), lifted.spot.layer.weights);
    let filter = Builder::before(ir, lifted.call).constant_in("tf", filter);
    ir.set_operand(lifted.call, index, filter);
    ir.set_attr(lifted.call, "f", symbol(ir, copy));
    ir.set_type(ir.function_args(copy)[index], ir.ty(filter));
    ir.sync_signature(copy);
    let layer = *ir.find_all(copy, DEPTHWISE).first()?;
    ir.rename(layer, "tf.Conv2D");
    let attr_map = Layer::of(ir, layer)?.attr_map();
    ir.set_attr(layer, ATTR_MAP, attr_map);
    Some(())
}

fn prepare(ir: &mut Ir, module: Op, run: &mut Run<PrepareOptions>) -> Result {
    let PrepareOptions { post_training_quantize, enable_per_channel_quantization } = run.options;
    let (composites, others): (Vec<_>, Vec<_>) =
        ir.functions(module).into_iter().partition(|&it| is_composite(ir, it));
    // A spot is quantized as one, so the ranges within it tell nothing.
    for op in composites.into_iter().flat_map(|it| ir.find_all(it, STATS)).collect::<Vec<_>>() {
        ir.replace(op, &[ir.operands(op)[0]]);
    }
    for op in others.into_iter().flat_map(|it| ir.descendants(it)).collect::<Vec<_>>() {
        match (ir.name(op), Lifted::of(ir, op)) {
            (_, Some(lifted)) => state_spot(ir, lifted, enable_per_channel_quantization),
            (STATS, _) if post_training_quantize => state_range(ir, op),
            ("tf.ConcatV2", _) => state_parts(ir, op),
            _ => keep_grid(ir, op),
        };
    }
    seal_constants(ir, module)
}

/// A range gives way to a grid that the value has already.
fn state_range(ir: &mut Ir, stats: Op) -> Option<()> {
    let (real, quant) = (ir.operand(stats, 0)?, grids::stated_by(ir, stats)?);
    let stated = match source_type(ir, real) {
        Some(_) => real,
        None => round_trip(&mut Builder::before(ir, stats), real, &quant, true),
    };
    ir.replace(stats, &[stated]);
    Some(())
}

fn keep_grid(ir: &mut Ir, op: Op) -> Option<()> {
    require!(same_grid::takes_bytes(ir, op) || ir.is(op, "tf.Identity"));
    let (quant, result) = (source_type(ir, ir.operand(op, 0)?)?, ir.result(op)?);
    require!(quant.axis().is_none() && !ir.users(result).any(|user| ir.is(user, casts::QUANTIZE)));
    ir.intercept(result, |b| round_trip(b, result, quant, true));
    Some(())
}

/// Each part is rounded once, and onto the grid of the whole.
fn state_parts(ir: &mut Ir, concat: Op) -> Option<()> {
    let quant = grids::stated_by(ir, ir.single_user(ir.result(concat)?)?)?;
    require!(quant.axis().is_none());
    for (index, part) in ir.operands(concat).split_last()?.1.to_vec().into_iter().enumerate() {
        let real = casts::unrounded(ir, part).unwrap_or(part);
        if source_type(ir, part) != Some(&quant) {
            let stated = round_trip(&mut Builder::before(ir, concat), real, &quant, true);
            ir.set_operand(concat, index, stated);
        }
    }
    Some(())
}

fn state_spot(ir: &mut Ir, lifted: Lifted, per_channel: bool) -> Option<()> {
    let input = source_type(ir, lifted.input(ir))?;
    state_weights(ir, lifted, per_channel, Method::Static);
    let sums = grids::for_sums(input, source_type(ir, lifted.weights(ir))?, 0)?;
    grids::bias_integers(&ir.const_tensor(lifted.bias(ir)?)?, &sums)?;
    state_constant(ir, lifted.call, lifted.spot.layer.count, &sums, true);
    Some(())
}

fn state_weights(ir: &mut Ir, lifted: Lifted, per_channel: bool, method: Method) -> Option<()> {
    let weights: Tensor = ir.const_tensor(lifted.weights(ir))?;
    let has_channels = per_channel && lifted.spot.layer.is_convolution();
    let axis = lifted.channel_axis(ir, &weights.dims()).filter(|_| has_channels);
    let is_static = method == Method::Static;
    let quant =
        if is_static { grids::for_weights } else { grids::for_weights_alone }(&weights, axis)?;
    state_constant(ir, lifted.call, lifted.spot.layer.weights, &quant, is_static);
    Some(())
}

fn state_constant(ir: &mut Ir, call: Op, index: usize, quant: &QuantType, is_volatile: bool) {
    let constant = ir.operands(call)[index];
    let stated = round_trip(&mut ir.builder_after(constant), constant, quant, is_volatile);
    ir.set_operand(call, index, stated);
}
