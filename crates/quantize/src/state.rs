//! `tfl-quantize-variables`: keeps state in the integers that the ops around it compute with.

use crate::carriers::Carrier;
use crate::groups::Groups;
use crate::round_trip::{VOLATILE, dequantize, quantize, source, target_type};
use rustc_hash::FxHashSet;
use tfmill_ir::{Builder, Ir, Op, QuantType, Result, Tensor, Value, View, require};
use tfmill_rewrite::{Pass, Run, erase_dead_ops};
use tfmill_tfl::{self as tfl, build};

pub static QUANTIZE_VARIABLES: Pass = Pass::on_module(
    "tfl-quantize-variables",
    "Gives variables, loop values and branch results the quantized type of the ops around them",
    quantize_state,
);

fn quantize_state(ir: &mut Ir, module: Op, _: &mut Run) -> Result {
    let carriers = Carrier::all(ir);
    let chosen: Vec<_> = not_between_float_ops(ir, &carriers)
        .into_iter()
        .filter_map(|carrier| Some((carrier, storage(ir, carrier)?)))
        .collect();
    for (carrier, quant) in chosen {
        for &(op, index) in &carrier.inlets {
            store(ir, op, index, quant);
        }
        for &outlet in &carrier.outlets {
            ir.set_type(outlet, ir.ty(outlet).with_element(quant.clone().ty()));
            ir.intercept(outlet, |b| dequantize(b, outlet));
        }
    }
    erase_dead_ops(ir, module);
    Ok(())
}

/// The float that `value` is, but for a round trip that may yet go.
fn unrounded(ir: &Ir, value: Value) -> Value {
    let quantize = source(ir, value).and_then(|stored| ir.defined_by(stored, tfl::Quantize::NAME));
    let input = quantize.filter(|&op| ir.flag(op, VOLATILE)).and_then(|op| ir.operand(op, 0));
    input.unwrap_or(value)
}

/// Rounding would harm what both comes from an op in float and goes to one. A carrier that feeds
/// another shares its verdict.
fn not_between_float_ops<'a>(ir: &Ir, carriers: &'a [Carrier]) -> Vec<&'a Carrier> {
    let members = |carrier: &'a Carrier| {
        let all = carrier.members(ir).map(|value| unrounded(ir, value));
        all.filter(|&value| ir.constant_attr(value).is_none())
    };
    let mut groups = Groups::default();
    carriers.iter().for_each(|carrier| groups.join(members(carrier)));
    let outlets: FxHashSet<_> = carriers.iter().flat_map(|it| &it.outlets).collect();
    let inlets: FxHashSet<_> = carriers.iter().flat_map(|it| &it.inlets).collect();
    let (mut from_float, mut to_float) = (FxHashSet::default(), FxHashSet::default());
    for value in carriers.iter().flat_map(members) {
        if outlets.contains(&value) {
            let is_float = |&(op, index): &(Op, usize)| {
                !inlets.contains(&(op, index)) && !ir.is(op, "func.return")
            };
            to_float.extend(float_uses(ir, value).iter().any(is_float).then(|| groups.root(value)));
        } else if ir.defining_op(value).is_some() && source(ir, value).is_none() {
            from_float.insert(groups.root(value));
        }
    }
    let mut is_harmed = |outlet: &Value| {
        let root = groups.root(*outlet);
        from_float.contains(&root) && to_float.contains(&root)
    };
    carriers.iter().filter(|it| it.outlets.first().is_some_and(|it| !is_harmed(it))).collect()
}

/// The operands that take `value` as a float, directly or after a round trip.
fn float_uses(ir: &Ir, value: Value) -> Vec<(Op, usize)> {
    let through = |value: Value, name: &'static str| {
        ir.users(value).filter(move |&op| ir.is(op, name)).filter_map(|op| ir.result(op))
    };
    let rounded =
        through(value, tfl::Quantize::NAME).flat_map(|it| through(it, tfl::Dequantize::NAME));
    let uses = rounded.chain([value]).flat_map(|it| ir.uses(it));
    uses.filter(|used| !ir.is(used.op, tfl::Quantize::NAME))
        .map(|used| (used.op, used.index()))
        .collect()
}

/// The type that all writers give, or else the one that the readers want. It must hold the
/// constants that are written.
fn storage(ir: &Ir, carrier: &Carrier) -> Option<&'static QuantType> {
    let (mut constants, mut given) = (Vec::new(), Vec::new());
    for value in carrier.written(ir) {
        match ir.const_tensor(value) {
            Some(constant) => constants.push(constant),
            None if carrier.outlets.contains(&unrounded(ir, value)) => {}
            None => given.push(ir.ty(source(ir, value)?).quant()?),
        }
    }
    let common = given.first().copied().filter(|first| given.iter().all(|it| it == first));
    let wanted = carrier.outlets.iter().find_map(|&outlet| target_type(ir, outlet));
    let fits = |quant: &&QuantType| constants.iter().all(|it| holds(quant, it).is_some());
    require!(!given.is_empty());
    common.into_iter().chain(wanted).filter(|it| it.axis().is_none()).find(fits)
}

fn holds(quant: &QuantType, constant: &Tensor) -> Option<()> {
    let [(scale, zero_point)] = quant.grids()[..] else { return None };
    // Nudging the zero point onto the grid may have moved either end by up to a step.
    let steps = (quant.range.0 - 1) as f64..=(quant.range.1 + 1) as f64;
    let is_inside = |end: f32| steps.contains(&(f64::from(end) / scale + zero_point as f64));
    let ends = constant.extremes(None).ok()?;
    (constant.is_empty() || ends.iter().all(|it| is_inside(it.0) && is_inside(it.1))).then_some(())
}

fn store(ir: &mut Ir, op: Op, index: usize, quant: &QuantType) {
    let value = ir.operands(op)[index];
    let b = &mut Builder::before(ir, op);
    let stored = match b.const_tensor(value).and_then(|constant| quant.quantize(&constant)) {
        Some(integers) => build::quantized(b, integers, quant.clone().ty()),
        None => quantize(b, value, quant),
    };
    ir.set_operand(op, index, stored);
}
