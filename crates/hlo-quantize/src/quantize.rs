//! Letting the ops that stand between casts compute on the quantized values themselves.

use crate::call::{Call, lifted};
use crate::casts::{self, QCAST};
use crate::function::{self, Integers};
use crate::method::{METHOD, Method};
use crate::same_scale;
use crate::spot::{Spot, is_product};
use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Ir, Op, OpState, Result, Value, require};
use tfmill_rewrite::{Pass, Run, erase_dead_ops};

pub static QUANTIZE: Pass = Pass::on_module(
    "tf-stablehlo-quantize",
    "Gives quantized types to the spots between casts, and to the ops that move their elements",
    quantize_all,
);

fn quantize_all(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let mut replaced = Vec::new();
    for op in ir.find_all(module, "tf.XlaCallModule") {
        let (Some(function), Some(call)) = (lifted(ir, op), Call::of(ir, op)?) else { continue };
        match (&call.spot, casts::cast_after(ir, op)) {
            _ if call.method == Method::None => {}
            (Some(spot), _) => {
                replaced.extend(quantize(ir, &call, spot, function).map(|()| function))
            }
            (None, Some(cast)) => {
                let fault = "is the range of a function that cannot be quantized: it must be one op, or a layer with its bias and activation";
                return Err(ir.error(cast, fault));
            }
            (None, None) => {}
        }
    }
    // Integers spread from the spots in both directions.
    let mut ops = ir.descendants(module);
    let mut idle_sweeps = 0;
    while idle_sweeps < 2 {
        let spread =
            ops.iter().filter(|&&op| !ir.is_erased(op) && same_scale::quantize(ir, op).is_some());
        idle_sweeps = if spread.count() == 0 { idle_sweeps + 1 } else { 0 };
        ops.reverse();
    }
    erase_dead_ops(ir, module);
    let mentions = ir.functions(module).into_iter().flat_map(|it| ir.symbol_uses(it));
    let used: FxHashSet<Op> = mentions.filter_map(|(user, name)| ir.lookup(user, name)).collect();
    for function in replaced {
        if !ir.is_erased(function) && !ir.is_public(function) && !used.contains(&function) {
            ir.erase(function);
        }
    }
    Ok(())
}

fn quantize(ir: &mut Ir, call: &Call, spot: &Spot, function: Op) -> Option<()> {
    let (operands, integers) = match call.method {
        Method::WeightOnly(_) => (with_quantized_weights(ir, call.op, spot)?, None),
        _ => in_integers(ir, call.op, spot).map(|(operands, types)| (operands, Some(types)))?,
    };
    let inputs = ir.types(&operands);
    let (callee, ty) = function::define(ir, function, &inputs, integers.as_ref())?;
    let state = OpState::of("func.call", &operands).result(ty);
    let state = state.attrs(ir.attrs(call.op).filtered(|name| name == METHOD));
    let result = Builder::before(ir, call.op).emit(state.attr("callee", Attr::Symbol(callee)));
    match integers.and(casts::cast_after(ir, call.op)) {
        Some(cast) => {
            ir.replace(cast, &[result]);
            ir.erase(call.op);
        }
        None => ir.replace(call.op, &[result]),
    }
    Some(())
}

fn with_quantized_weights(ir: &Ir, call: Op, spot: &Spot) -> Option<Vec<Value>> {
    require!(is_product(ir, spot.layer));
    let mut operands = ir.operands(call).to_vec();
    operands[1] = casts::codes_behind(ir, operands[1])?;
    let source =
        ir.defined_by(operands[1], QCAST).map_or(Some(operands[1]), |it| ir.operand(it, 0));
    ir.const_tensor(source?).and(Some(operands))
}

fn in_integers(ir: &Ir, call: Op, spot: &Spot) -> Option<(Vec<Value>, Integers)> {
    let codes =
        |&it: &Value| if ir.ty(it).is_float() { casts::codes_behind(ir, it) } else { Some(it) };
    let operands: Vec<Value> = ir.operands(call).iter().map(codes).collect::<Option<_>>()?;
    let grid = |index: usize| ir.ty(*operands.get(index)?).quant();
    let (input, output) = (grid(0)?, casts::grid_after(ir, call)?.clone());
    require!(input.axis().is_none());
    require!(
        spot.ceiling.is_none_or(|top| function::rectified(&output, top).as_ref() == Some(&output))
    );
    let sums = match ir.name(spot.layer) {
        "stablehlo.add" => grid(1)?.axis().is_none().then(|| output.clone())?,
        "stablehlo.gather" => input.clone(),
        _ => {
            // Wider products would overflow 32-bit sums.
            require!(input.bits + grid(1)?.bits <= 16);
            require!(
                spot.bias.is_none() || *grid(2)? == function::bias_grid(ir, spot, input, grid(1)?)?
            );
            function::sums_grid(ir, spot, input, grid(1)?)?
        }
    };
    Some((operands, Integers { sums, output }))
}
