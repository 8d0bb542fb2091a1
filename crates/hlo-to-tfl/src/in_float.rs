//! `stablehlo-legalize-quantized-op-to-qdq`: computes quantized ops in float, as they are defined.
//!
//! Each quantized value becomes the floats that it stands for. Where an op's result may leave its
//! grid, it is rounded back. Only at the ends of a function, and next to builtins, do the integers
//! themselves remain.

mod rounding;

use crate::codes::Codes;
use crate::combiner::{has_combiner, is_in_combiner, neutral_extreme};
use crate::grids::{agree, carrier, check, fills_storage, product_scales, scales};
use rounding::{as_float, constant, integers, plain_integers, real, rounded};
use tfmill_hlo::{is_hlo, mnemonic};
use tfmill_ir::{
    Attr, Builder, Ir, Op, OpState, Origin, Position, QuantType, Result, Tensor, Type, Value,
    require,
};
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tfl::Dequantize;

pub static QUANTIZED_TO_FLOAT: Pass = Pass::on_functions(
    "stablehlo-legalize-quantized-op-to-qdq",
    "Computes the StableHLO ops on quantized types in float, and rounds their results",
    |ir, function, _| lower(ir, function),
);

/// On a module whose round trips are meant to become integer ops.
const STATES_GRIDS: &str = "tfl._states_grids";

const MOVES: &[&str] = &[
    "broadcast",
    "broadcast_in_dim",
    "concatenate",
    "dynamic_broadcast_in_dim",
    "dynamic_reshape",
    "dynamic_slice",
    "dynamic_update_slice",
    "gather",
    "pad",
    "reshape",
    "reverse",
    "select",
    "slice",
    "transpose",
];

/// What else keeps 32-bit sums on their grid.
const EXACT_ON_SUMS: &[&str] = &["add", "clamp", "maximum", "minimum", "subtract"];

pub fn has_quantized_hlo(ir: &Ir) -> bool {
    let is_quantized = |op| {
        let mut values = ir.operands(op).iter().chain(ir.results(op));
        is_hlo(ir, op) && values.any(|&value| ir.ty(value).quant().is_some())
    };
    ir.descendants(ir.module()).into_iter().any(is_quantized)
}

/// Whether the module has had StableHLO ops on quantized types.
pub fn states_grids(ir: &Ir) -> bool {
    ir.flag(ir.module(), STATES_GRIDS)
}

/// A quantized value that a StableHLO op defines.
struct Defined {
    value: Value,
    quant: &'static QuantType,
    needs_rounding: bool,
}

fn lower(ir: &mut Ir, function: Op) -> Result {
    for op in ir.descendants(function) {
        if mnemonic(ir, op) == "bitcast_convert" {
            cast_integers(ir, op).ok_or_else(|| ir.error(op, "has a malformed type"))?;
        }
    }
    let mut ops = ir.descendants(function);
    ops.retain(|&op| is_hlo(ir, op));
    let defined: Vec<Defined> = ops.iter().flat_map(|&op| defined_by(ir, op)).collect();
    let arguments = ir.function_args(function).to_vec();
    for &value in arguments.iter().chain(defined.iter().map(|it| &it.value)) {
        check(ir.ty(value))
            .map_err(|it| it.or_at(ir, ir.defining_op(value).unwrap_or(function)))?;
    }
    ops.iter().for_each(|&op| _ = unquantize_initial_value(ir, op));
    let built = ir.descendants(function).into_iter().filter(|&op| !is_hlo(ir, op));
    let stored: Vec<Value> =
        built.flat_map(|op| ir.results(op).to_vec()).chain(arguments).collect();
    for value in stored {
        read(ir, value).ok_or_else(|| format!("cannot dequantize {}", ir.ty(value)))?;
    }
    for it in &defined {
        let ty = ir.ty(it.value);
        define(ir, it).ok_or_else(|| format!("has a malformed value of {ty}"))?;
    }
    for op in ops {
        if mnemonic(ir, op) == "uniform_dequantize"
            && let Some(([input], ty)) = ir.inputs(op).zip(ir.result_type(op))
        {
            let real = as_float(&mut Builder::before(ir, op), input, ty.element());
            ir.replace(op, &[real]);
        }
    }
    (0..ir.returned(function).len()).for_each(|index| _ = unpack_result(ir, function, index));
    erase_dead_ops(ir, function);
    ir.sync_signature(function);
    ir.set_attr(ir.module(), STATES_GRIDS, Attr::Unit);
    Ok(())
}

/// A cast of bits sees the stored integers, and so is the one op that floats cannot stand in for.
fn cast_integers(ir: &mut Ir, op: Op) -> Option<()> {
    let ([input], result) = (ir.inputs(op)?, ir.result(op)?);
    if let Some(quant) = ir.ty(input).quant() {
        let b = &mut Builder::before(ir, op);
        let ty = b.ty(input).with_element(Type::F32);
        let real = b.emit_as(ty, OpState::of("stablehlo.uniform_dequantize", &[input]));
        let stored = plain_integers(b, real, quant)?;
        b.set_operand(op, 0, stored);
    }
    let (ty, uses) = (ir.ty(result), ir.uses(result).to_vec());
    if let Some(quant) = ty.quant() {
        ir.set_type(result, ty.with_element(Type::from_dtype(ty.dtype()?)));
        let b = &mut Builder::after(ir, op);
        let real = real(b, result, quant)?;
        let stored = b.emit_as(ty, OpState::of("stablehlo.uniform_quantize", &[real]));
        uses.into_iter().for_each(|used| b.set_operand(used.op, used.index(), stored));
    }
    Some(())
}

/// The quantized results of `op`, and the quantized arguments of its regions.
fn defined_by(ir: &Ir, op: Op) -> Vec<Defined> {
    let blocks = ir.regions(op).iter().filter_map(|&region| ir.entry(region));
    // A loop's values lie on their grids already, which the round trip tells the ops inside.
    let arguments = blocks.flat_map(|block| ir.args(block)).map(|&it| (it, !has_combiner(ir, op)));
    let is_exact = is_in_combiner(ir, op) || stays_on_grid(ir, op) == Some(true);
    let results = ir.results(op).iter().map(|&result| (result, !is_exact));
    let defined = |(value, needs_rounding)| {
        Some(Defined { value, quant: ir.ty(value).quant()?, needs_rounding })
    };
    arguments.chain(results).filter_map(defined).collect()
}

/// Whether rounding would change no result of `op`. Left out, it hides no bias from its layer, and
/// no broadcast from the op that could do it.
fn stays_on_grid(ir: &Ir, op: Op) -> Option<bool> {
    let (name, result) = (mnemonic(ir, op), ir.result_type(op)?.quant()?);
    let operands: Vec<_> = ir.operand_types(op).iter().filter_map(|ty| ty.quant()).collect();
    let is_sum = result.bits >= 32 && fills_storage(result);
    if let ("convolution" | "dot" | "dot_general", &[input, weights]) = (name, &operands[..]) {
        return Some(is_sum && agree(&scales(result), &product_scales(input, weights)?));
    }
    let is_same = |it: &&QuantType| it.range == result.range && it.grids() == result.grids();
    let picks = MOVES.contains(&name) || (is_sum && EXACT_ON_SUMS.contains(&name));
    Some(picks && !operands.is_empty() && operands.iter().all(is_same))
}

/// The rules for reductions ask for an initial value that is a plain constant.
fn unquantize_initial_value(ir: &mut Ir, op: Op) -> Option<()> {
    require!(matches!(mnemonic(ir, op), "reduce" | "reduce_window"));
    let [_, initial] = ir.inputs(op)?;
    let number =
        neutral_extreme(ir, op).map(Tensor::scalar).or_else(|| Codes::of(ir, initial)?.reals())?;
    let plain = Builder::before(ir, op).constant(number);
    ir.set_operand(op, 1, plain);
    Some(())
}

fn after(ir: &mut Ir, value: Value) -> Builder<'_> {
    let position = match ir.origin(value) {
        Origin::Result(op, _) => Position::After(op),
        Origin::Argument(block, _) => Position::Start(block),
    };
    Builder::new(ir, position)
}

/// Gives the StableHLO ops that take a value in integers its floats.
fn read(ir: &mut Ir, value: Value) -> Option<()> {
    let (ty, uses) = (ir.ty(value), ir.uses(value).to_vec());
    let Some(quant) = ty.quant() else { return Some(()) };
    if ir.defining_op(value).is_none() {
        let element = carrier(quant).map_or(Type::from_dtype(ty.dtype()?), QuantType::ty);
        ir.set_type(value, ty.with_element(element));
    }
    let readers: Vec<_> = uses.into_iter().filter(|used| is_hlo(ir, used.op)).collect();
    if !readers.is_empty() {
        let real = real(&mut after(ir, value), value, quant)?;
        readers.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), real));
    }
    Some(())
}

/// Makes a value floats, and gives the ops that are not StableHLO's their integers.
fn define(ir: &mut Ir, &Defined { value, quant, needs_rounding }: &Defined) -> Option<()> {
    let (uses, op) = (ir.uses(value).to_vec(), ir.defining_op(value));
    let b = &mut after(ir, value);
    let real = match op.map(|op| mnemonic(b, op)) {
        Some("constant") => constant(b, &Codes::of(b, value)?)?,
        Some("uniform_quantize") => {
            let input = as_float(b, b.operand(op?, 0)?, Type::F32);
            rounded(b, input, quant)?
        }
        _ => {
            let ty = b.ty(value).with_element(Type::F32);
            b.set_type(value, ty);
            if needs_rounding { rounded(b, value, quant)? } else { value }
        }
    };
    for used in uses {
        let given = if is_hlo(b, used.op) { real } else { integers(b, real, quant)? };
        b.set_operand(used.op, used.index(), given);
    }
    Some(())
}

/// XNNPACK unpacks weights once and for itself, so it would leave an output of them unwritten.
fn unpack_result(ir: &mut Ir, function: Op, index: usize) -> Option<()> {
    let (end, result) = (ir.function_return(function)?, ir.returned(function)[index]);
    let reals = Codes::of(ir, ir.def_as::<Dequantize>(result)?.input)?.reals()?;
    let plain = Builder::before(ir, end).constant_in("tfl", reals);
    ir.set_operand(end, index, plain);
    Some(())
}
