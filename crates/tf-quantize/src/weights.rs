//! Weights as bytes, without lifting: each constant gets a function that widens it.

use crate::grids;
use crate::library::define;
use crate::spot::{self, Layer};
use rustc_hash::FxHashSet;
use tfmill_ir::{
    Builder, DType, Ir, Op, OpState, Position, Result, Tensor, Type, Use, Value, intern, require,
};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Run, options, rules};

options! {
    pub struct WeightsOptions {
        /// Smaller weights stay in float
        min_num_elements_for_weights: usize = 1024,
    }
}

pub static QUANTIZE_WEIGHTS: Pass<WeightsOptions> = Pass::on_module(
    "quant-quantize-weights",
    "Stores as bytes each large constant that reaches a layer as its weights",
    quantize_all,
);

pub static DELAY_WIDENING: Pass = Pass::rules(
    "quant-propagate-quantize-type",
    "Lets lookups and XLA's products take the bytes of weights, and widens their results",
    &[rules!["tf.GatherV2" | "tf.XlaDotV2" | "tf.XlaGather" => widen_later]],
);

const WIDENER: &str = "composite_dequantize_uniform";

fn quantize_all(ir: &mut Ir, module: Op, run: &mut Run<WeightsOptions>) -> Result {
    let mut name = WIDENER.to_string();
    for op in ir.find_all(module, "tf.Const").into_iter().rev() {
        let value = ir.results(op)[0];
        let is_large =
            ir.ty(value).num_elements() >= Some(run.options.min_num_elements_for_weights as i64);
        if is_large && ir.ty(value).is_float() && reaches_layer(ir, value) {
            while ir.lookup(module, &name).is_some() {
                name.push('_');
            }
            quantize(ir, op, &name);
        }
    }
    Greedy { fold: false, ..Greedy::new(&[]) }.run(ir, module)
}

fn weights_operand(ir: &Ir, op: Op) -> Option<usize> {
    match ir.name(op) {
        "tf.XlaConvV2" | "tf.XlaDotV2" => Some(1),
        "tf.XlaGather" => Some(0),
        _ => Some(Layer::of(ir, op)?.weights),
    }
}

fn reaches_layer(ir: &Ir, constant: Value) -> bool {
    let (mut pending, mut seen) = (vec![constant], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for &used in ir.uses(value) {
            if weights_operand(ir, used.op) == Some(used.index()) {
                return true;
            }
            pending.extend(handed_on(ir, used).filter(|&it| seen.insert(it)));
        }
    }
    false
}

/// The value that has the same numbers as an operand, after the op or within it.
fn handed_on(ir: &Ir, used: Use) -> Option<Value> {
    let (op, index) = (used.op, used.index());
    match ir.name(op) {
        "tf.Cast" | "tf.Identity" | "tf.Reshape" | "tf.Transpose" | "tf.XlaSharding" => {
            ir.result(op)
        }
        "tf.While" => {
            let body = ir.resolve(op, "body")?;
            let copied = |&it: &Value| ir.operand(ir.defined_by(it, "tf.Identity")?, 0);
            let returned =
                std::iter::successors(ir.returned(body).get(index).copied(), copied).last();
            returned.filter(|it| ir.function_args(body).get(index) == Some(it))
        }
        _ => ir.function_args(ir.callee(op)?).get(index).copied(),
    }
}

fn quantize(ir: &mut Ir, constant: Op, name: &str) -> Option<()> {
    let (value, home) = (ir.result(constant)?, ir.enclosing_function(constant)?);
    let (ty, numbers) = (ir.ty(value), ir.const_tensor(value)?.cast(DType::F32).ok()?);
    let quant = grids::for_weights_alone(&numbers, None)?;
    // The steps are those of the scale as the widener's own type holds it.
    let scale = Tensor::scalar(quant.grids()[0].0).cast(ty.dtype()?).ok()?;
    let scale = scale.get(0).as_f64().filter(|&it| it > 0.0)?;
    let codes = quant.with_grids(None, &[(scale, 0)]).quantize(&numbers)?;
    let widener = define(ir, home, name, &[Type::I8], &|args| args[0].cast(ty.element()) * scale)?;
    ir.place(widener, Position::After(home));
    ir.intercept(value, |b: &mut Builder| {
        let bytes = b.constant_in("tf", codes);
        let shielded = b.apply("tf.Identity", &[bytes]);
        b.emit_as(ty, spot::call(intern(name), &[shielded]))
    });
    Some(())
}

/// The function's argument, if the function only casts it and multiplies it by one number.
fn scaled_argument(ir: &Ir, function: Op) -> Option<Value> {
    let [cast, scale] = ir.inputs(ir.defined_by(*ir.returned(function).first()?, "tf.Mul")?)?;
    let argument = ir.operand(ir.defined_by(cast, "tf.Cast")?, 0)?;
    require!(ir.const_tensor(scale)?.rank() == 0 && ir.function_args(function) == [argument]);
    Some(argument)
}

/// A function's last op stays last, since outputs are named after it.
fn widen_later(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let (index, ty) = (weights_operand(rw, op)?, rw.root_type());
    let call = rw.defining_op(rw.operand(op, index)?)?;
    let widener = rw
        .callee(call)
        .filter(|&it| rw.symbol_name(it).is_some_and(|it| it.starts_with(WIDENER)))?;
    let ([bytes], argument) = (rw.inputs(call)?, scaled_argument(rw, widener)?);
    require!(rw.element(bytes) == Type::I8 && !rw.ty(argument).is_static());
    require!(!rw.users(rw.result(op)?).any(|user| rw.is(user, "func.return")));
    let (multiplies, name) = (rw.is(op, "tf.XlaDotV2"), intern(rw.symbol_name(widener)?));
    if multiplies {
        // The function will take the sums, so nothing else may give it bytes.
        let calls = rw.symbol_uses(rw.module()).into_iter().filter(|it| it.1 == name).count();
        require!(
            calls == 1
                && rw.has_one_use(rw.result(call)?)
                && ty.element() == rw.result_type(call)?.element()
        );
    }
    let mut operands = rw.operands(op).to_vec();
    operands[index] = bytes;
    let state = OpState::of(rw.name(op), &operands).attrs(rw.attrs(op).clone());
    let steps = rw.emit_as(if multiplies { ty } else { ty.with_element(Type::I8) }, state);
    if multiplies {
        rw.set_type(argument, Type::unranked(ty.element()));
        rw.sync_signature(widener);
    }
    let real = rw.emit_as(ty, spot::call(name, &[steps]));
    rw.set_operand(op, index, bytes);
    if rw.is_unused(call) {
        rw.erase(call);
    }
    Some(real)
}
