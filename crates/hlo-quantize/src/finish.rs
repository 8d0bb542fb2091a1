//! After quantizing: turning the casts into StableHLO's ops, and sparing results a last rounding.

use crate::casts::{DCAST, QCAST, VOLATILE, span};
use crate::function::PREFIX;
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Op, OpState, Result, Tensor, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, Run, erase_dead_ops, rules};

const QUANTIZE: &str = "stablehlo.uniform_quantize";
const DEQUANTIZE: &str = "stablehlo.uniform_dequantize";

pub static POST_QUANTIZE: Pass = Pass::on_functions(
    "tf-stablehlo-post-quantize",
    "Drops the casts that no op has used, stores constants as integers, and makes the rest StableHLO",
    post_quantize,
);

fn post_quantize(ir: &mut Ir, function: Op, _: &mut Run) -> Result {
    Greedy::conversion(&[rules!["quantization.dcast" => decline_offer]]).run(ir, function)?;
    let mut stored = FxHashMap::default();
    for op in ir.descendants(function) {
        if ir.is(op, DCAST) {
            ir.rename(op, DEQUANTIZE);
        } else if ir.is(op, QCAST) && store_constant(ir, op, &mut stored).is_none() {
            ir.remove_attr(op, VOLATILE);
            ir.rename(op, QUANTIZE);
        }
    }
    erase_dead_ops(ir, function);
    Ok(())
}

/// dcast(qcast(x))  =>  x, through any number of casts that only offer a grid
fn decline_offer(rw: &mut Rewriter, cast: Op) -> Option<Value> {
    let offered = |&value: &Value| {
        rw.operand(rw.defined_by(value, QCAST).filter(|&op| rw.flag(op, VOLATILE))?, 0)
    };
    let source =
        std::iter::successors(rw.operand(cast, 0), offered).take(rw.op_capacity()).last()?;
    (rw.ty(source) == rw.root_type()).then_some(source)
}

/// Layers that share weights and their grid share the integers too.
fn store_constant(
    ir: &mut Ir,
    cast: Op,
    stored: &mut FxHashMap<(Value, Type), Value>,
) -> Option<()> {
    let (real, ty) = (ir.operand(cast, 0)?, ir.result_type(cast)?);
    let (constant, tensor) = (ir.defining_op(real)?, ir.const_tensor(real)?);
    require!(ir.ty(real).is_float());
    let state = OpState::new("stablehlo.constant").attr("value", ty.quant()?.quantize(&tensor)?);
    let codes = *stored
        .entry((real, ty))
        .or_insert_with(|| Builder::before(ir, constant).emit(state.result(ty)));
    ir.replace(cast, &[codes]);
    Some(())
}

pub static SKIP_REQUANTIZE: Pass = Pass::on_functions(
    "tf-optimize-graph",
    "Dequantizes values without first moving them to another grid",
    |ir, function, _| Greedy::conversion(&[SKIP]).run(ir, function),
);

const SKIP: &[Rule] = rules!["stablehlo.uniform_dequantize" => skip_requantize];

/// The value that `codes` were requantized from.
fn before_requantizing(ir: &Ir, codes: Value) -> Option<Value> {
    ir.operand(ir.defined_by(codes, QUANTIZE)?, 0).filter(|&sums| ir.ty(sums).quant().is_some())
}

/// A grid without negative numbers may be all that is left of a ReLU.
fn may_rectify(ty: Type) -> bool {
    ty.quant().and_then(span).is_none_or(|(min, _)| min >= 0.0)
}

fn skip_requantize(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let codes = rw.operand(op, 0).filter(|&codes| !may_rectify(rw.ty(codes)))?;
    let state = OpState::of(DEQUANTIZE, &[before_requantizing(rw, codes)?]).result(rw.root_type());
    Some(rw.emit(state))
}

pub static MERGE_DEQUANTIZE: Pass = Pass::on_module(
    "tf-stablehlo-merge-fusion-with-dequantize",
    "Lets a quantized function whose result is only dequantized give floats from its sums",
    |ir, module, _| {
        let mut mentions = FxHashMap::<&str, usize>::default();
        for (_, name) in ir.functions(module).into_iter().flat_map(|it| ir.symbol_uses(it)) {
            *mentions.entry(name).or_default() += 1;
        }
        for call in ir.find_all(module, "func.call") {
            let name = ir.callee(call).and_then(|callee| ir.symbol_name(callee));
            if name.is_some_and(|name| name.starts_with(PREFIX) && mentions.get(name) == Some(&1)) {
                merge_dequantize(ir, call);
            }
        }
        Ok(())
    },
);

fn merge_dequantize(ir: &mut Ir, call: Op) -> Option<()> {
    let function = ir.callee(call).filter(|&function| !ir.is_public(function))?;
    let (&[result], &[returned]) = (ir.results(call), ir.returned(function)) else { return None };
    let readers: Vec<Op> = ir.users(result).collect();
    let ty = ir.result_type(*readers.first()?).filter(|ty| ty.element() == Type::F32)?;
    require!(readers.iter().all(|&op| ir.is(op, DEQUANTIZE) && ir.result_type(op) == Some(ty)));
    let (sums, end) = (before_requantizing(ir, returned)?, ir.function_return(function)?);
    // Only its name still tells which activation the function had.
    let name = ir.symbol_name(function)?;
    let (has_floor, has_ceiling) = (name.contains("_relu"), name.contains("_relu6"));
    require!(has_floor || !may_rectify(ir.ty(returned)));

    let body = ir.body(function)?;
    let [zero, six] = [0f32, 6.0]
        .map(|it| Builder::at_start(ir, body).constant_in("stablehlo", Tensor::scalar(it)));
    let b = &mut Builder::before(ir, end);
    let mut emit = |name, operands: &[Value]| b.emit(OpState::of(name, operands).result(ty));
    let real = emit(DEQUANTIZE, &[sums]);
    let real = match (has_floor, has_ceiling) {
        (_, true) => emit("stablehlo.clamp", &[zero, real, six]),
        (true, _) => emit("chlo.broadcast_maximum", &[real, zero]),
        _ => real,
    };
    ir.set_operands(end, &[real]);
    ir.sync_signature(function);
    erase_dead_ops(ir, function);
    ir.set_type(result, ty);
    readers.into_iter().for_each(|op| ir.replace(op, &[result]));
    Some(())
}
