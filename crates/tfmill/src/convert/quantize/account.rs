//! Telling what quantization has done and has left undone, or refusing that.

use super::calibrate::Reference;
use super::check::Findings;
use crate::convert::plan::Quantizing;
use crate::{Error, LayerWidth, Quantization, RaisedOp, Signature, Summary};
use std::collections::BTreeMap;
use tfmill_ir::{Ir, Op, Type, Value, View};
use tfmill_quantize::{Plan, Precision, Reason, float_ops, float_weights, is_by_rows};
use tfmill_tfl::{Densify, Dequantize, Gather, Layer};

/// A note names so many nodes, and counts the rest.
const MOST_NAMES: usize = 8;

fn node(ir: &Ir, op: Op) -> &str {
    ir.loc(op).node_name().unwrap_or("unnamed")
}

/// Refuses the floats that the options forbid.
pub fn check_types(ir: &Ir, plan: &Plan, quantizing: &Quantizing) -> Result<(), Error> {
    let left = if quantizing.integer_only { float_ops(ir) } else { Vec::new() };
    if !left.is_empty() {
        let refusal = |op: Op| {
            let why = plan
                .reason(op)
                .map_or("it has no integer kernel or no range".into(), Reason::to_string);
            ir.error(op, format!("would stay in float, which --integer-only forbids: {why}"))
        };
        return Err(Error::of(left.into_iter().map(refusal).collect()));
    }
    for (signature, function) in Signature::with_functions(ir) {
        let (inputs, outputs) = ir.signature(function);
        let sides = [(signature.inputs, inputs), (signature.outputs, outputs)];
        for ((ports, types), end) in sides.into_iter().zip([quantizing.inputs, quantizing.outputs])
        {
            let float = ports.iter().zip(types).find(|(_, ty)| ty.element() == Type::F32);
            if let Some((port, _)) = float.filter(|_| end.is_integer()) {
                return Err(Error::new(format!(
                    "{}: '{}' has no range to be quantized with: it is unused, not finite or not calibrated",
                    end.flag, port.name
                )));
            }
        }
    }
    Ok(())
}

pub fn tell_errors(findings: Findings, reference: &Reference, summary: &mut Summary) {
    summary.errors = findings.outputs.iter().map(|output| output.result(true)).collect();
    summary.checked_samples = reference.runs.iter().filter(|run| run.expected.is_some()).count();
    summary
        .notes
        .extend(findings.failure.map(|why| format!("the result could not be checked: {why}")));
    let mut unseen = Vec::new();
    for run in reference.runs.iter() {
        let outputs = run.feed.names.iter().zip(run.expected.iter().flatten());
        unseen.extend(outputs.filter(|(_, it)| it.is_none()).map(|(name, _)| name.as_str()));
    }
    unseen.sort_unstable();
    unseen.dedup();
    summary.notes.extend((!unseen.is_empty()).then(|| {
        format!("not checked, since tfmill cannot run custom ops: {}", unseen.join(", "))
    }));
}

/// Names each op and each large weight that has more precision than the mode gives.
pub fn tell(ir: &Ir, plan: &Plan, quantizing: &Quantizing, summary: &mut Summary) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    tell_layers(ir, quantizing, summary);
    let rounds_all = quantizing.activation_bits.is_some() && !quantizing.scheme.only_layers;
    // Such a lookup has become other ops, which the plan does not know.
    let lookups = ir.find_all(ir.module(), Gather::NAME).into_iter();
    let lookups =
        lookups.filter(|&op| rounds_all && is_by_rows(ir, op) && plan.reason(op).is_none());
    let raised = lookups.map(|op| (op, Precision::Float, Reason::RowScales)).chain(plan.raised(ir));
    for (op, precision, reason) in raised.filter(|it| it.2 != Reason::Room) {
        summary.raised.push(RaisedOp {
            node: node(ir, op).into(),
            op: ir.name(op).into(),
            precision: precision.to_string(),
            reason: reason.to_string(),
        });
        groups.entry((precision, reason)).or_default().push(op);
    }
    for ((precision, reason), ops) in groups {
        let how = match precision {
            Precision::Float => "left in float".into(),
            _ => format!("raised to {precision}"),
        };
        let most = if reason == Reason::Check { MOST_NAMES } else { 1 };
        summary.notes.push(format!("{how}, since {reason}: {}", listed(ir, &ops, most)));
    }
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    let left = if rounds_all { float_ops(ir) } else { Vec::new() };
    for op in left.into_iter().filter(|&op| plan.reason(op).is_none() && !is_by_rows(ir, op)) {
        kinds.entry(ir.name(op)).or_default().push(op);
    }
    summary
        .notes
        .extend(kinds.values().map(|ops| format!("left in float: {}", listed(ir, ops, 1))));
    let mut weights = BTreeMap::<_, Vec<_>>::new();
    for weight in float_weights(ir, quantizing.mode == Quantization::Fp16) {
        let name = format!("{:?} at {}", weight.shape, node(ir, weight.user));
        weights.entry(weight.reason).or_default().push(name);
    }
    for (reason, names) in weights {
        summary.notes.push(format!("weights left in float, since {reason}: {}", names.join(", ")));
    }
}

/// Where `--max-size` has chosen them, the widths are notes too.
fn tell_layers(ir: &Ir, quantizing: &Quantizing, summary: &mut Summary) {
    let layer = |op: Op| {
        let weights = ir.operand(op, Layer::of(ir, op)?.weights)?;
        let widened = |&it: &Value| {
            let origin = ir.defining_op(it)?;
            ir.operand(origin, 0)
                .filter(|_| matches!(ir.name(origin), Dequantize::NAME | Densify::NAME))
        };
        let stored = ir.ty(std::iter::successors(Some(weights), widened).last()?);
        Some(LayerWidth {
            node: node(ir, op).into(),
            op: ir.name(op).into(),
            weights: stored.num_elements()? as u64,
            bits: stored.quant().map_or(8 * stored.dtype()?.size() as u32, |quant| quant.bits),
        })
    };
    summary.layers = ir.descendants(ir.module()).into_iter().filter_map(layer).collect();
    let chosen = summary.layers.iter().filter(|_| quantizing.max_size.is_some());
    summary.notes.extend(chosen.map(|LayerWidth { node, op, weights, bits }| {
        format!("{bits} bits for the {weights} weights of {op} at {node}")
    }));
}

fn listed(ir: &Ir, ops: &[Op], most: usize) -> String {
    let named = ops.iter().take(most).map(|&op| format!("{} at {}", ir.name(op), node(ir, op)));
    let named = named.collect::<Vec<_>>().join(", ");
    match ops.len().saturating_sub(most) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
