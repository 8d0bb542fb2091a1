//! `quant-quantize`: calls, and the ops that keep a grid, take the quantized values around them.

use crate::casts::{self, DEQUANTIZE, QUANTIZE, STORAGE, cast, source};
use crate::choices::Opset;
use crate::spot::Lifted;
use crate::{grids, same_grid};
use tfmill_ir::{Builder, Ir, Op, Result, Type, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rule, Run, options, rules};
use tfmill_tf_flow::calls::symbol_users;

options! {
    pub struct FuseOptions {
        /// For XLA, only what leads to or from a layer takes bytes
        target_opset: Opset = Opset::Tf,
        /// Also the calls of which only the weights have a cast
        weight_quantization: bool = false,
    }
}

pub static QUANTIZE_CALLS: Pass<FuseOptions> = Pass::on_module(
    "quant-quantize",
    "Moves the casts around each composite function into it, and runs pools and reshapes on bytes",
    fuse,
);

static TIDYING: &[Rule] = rules![
    "quantization.scast" => |rw, op| {
        rw.operand(rw.defined_by(rw.operand(op, 0)?, STORAGE)?, 0).filter(|&it| rw.ty(it) == rw.root_type())
    },
    "quantization.dcast" => |rw, op| casts::unrounded(rw, rw.result(op)?),
];

fn fuse(ir: &mut Ir, module: Op, run: &mut Run<FuseOptions>) -> Result {
    let (users, mut keepers) = (symbol_users(ir, module), ir.descendants(module));
    let mut spots: Vec<_> = keepers.iter().filter_map(|&op| Lifted::of(ir, op)).collect();
    spots.retain(|it| {
        ir.callee(it.call).and_then(|it| users.get(&it)).is_some_and(|it| it.len() == 1)
    });
    keepers.retain(|&op| same_grid::takes_bytes(ir, op));
    keepers.retain(|&op| run.options.target_opset == Opset::Tf || meets_layer(ir, op));
    for lifted in spots {
        fuse_call(ir, lifted, run.options.weight_quantization);
    }
    for op in keepers {
        fuse_keeper(&mut Builder::before(ir, op), op);
    }
    Greedy { fold: false, ..Greedy::new(&[TIDYING]) }.run(ir, module)
}

/// Whether nothing but casts and ops that keep the grid lie between `op` and a composite function.
fn meets_layer(ir: &Ir, op: Op) -> bool {
    let passes_on =
        |op: &Op| matches!(ir.name(*op), QUANTIZE | DEQUANTIZE) || same_grid::takes_bytes(ir, *op);
    let before = |op: &Op| ir.defining_op(ir.operand(Some(*op).filter(passes_on)?, 0)?);
    let after = |op: &Op| ir.single_user(ir.result(Some(*op).filter(passes_on)?)?);
    let mut around =
        std::iter::successors(Some(op), before).chain(std::iter::successors(Some(op), after));
    around.any(|it| Lifted::of(ir, it).is_some())
}

/// The cast that is the only user of the result.
fn closing_cast(ir: &Ir, op: Op) -> Option<Op> {
    ir.single_user(ir.result(op)?).filter(|&it| ir.is(it, QUANTIZE))
}

fn fuse_call(ir: &mut Ir, lifted: Lifted, takes_weights_alone: bool) -> Option<()> {
    let (call, composite) = (lifted.call, ir.callee(lifted.call)?);
    source(ir, lifted.weights(ir))?;
    let closing = closing_cast(ir, call).filter(|_| source(ir, lifted.input(ir)).is_some());
    require!(closing.is_some() || takes_weights_alone);
    for (index, arg) in ir.function_args(composite).to_vec().into_iter().enumerate() {
        let Some(quantized) = source(ir, ir.operands(call)[index]) else { continue };
        let real = ir.ty(arg);
        ir.set_operand(call, index, quantized);
        ir.intercept(arg, |b| cast(b, DEQUANTIZE, arg, real.element()));
        ir.set_type(arg, real.with_element(ir.element(quantized)));
    }
    if let Some(closing) = closing {
        let (ty, end, result) =
            (ir.result_type(closing)?, ir.function_return(composite)?, ir.result(call)?);
        let real = ir.operand(end, 0)?;
        let quantized = cast(&mut Builder::before(ir, end), QUANTIZE, real, ty.element());
        ir.set_operand(end, 0, quantized);
        ir.set_type(result, ty);
        ir.replace(closing, &[result]);
    }
    ir.sync_signature(composite);
    Some(())
}

fn fuse_keeper(b: &mut Builder, op: Op) -> Option<()> {
    let (input, closing): (Value, _) = (source(b, b.operand(op, 0)?)?, closing_cast(b, op)?);
    let quant =
        b.ty(input).quant().filter(|it| grids::is_signed_byte(it) && it.axis().is_none())?;
    require!(b.result_type(closing)?.quant() == Some(quant));
    let bytes = cast(b, STORAGE, input, Type::I8);
    let bytes = same_grid::on_bytes(b, op, &[bytes]);
    let result = cast(b, STORAGE, bytes, quant.clone().ty());
    b.replace(closing, &[result]);
    Some(())
}
