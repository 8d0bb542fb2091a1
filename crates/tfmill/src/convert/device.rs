//! What a device needs to be told, and what the file asks of it.

use super::plan::Plan;
use super::stage::Conversion;
use super::summary::Argument;
use super::{Rnn, Signature, Summary};
use crate::Error;
use tfmill_ir::{DYNAMIC, Ir};

/// Asks for what a target needs to know and the options have not said.
pub(super) fn check_inputs(conversion: &mut Conversion) -> Result<(), Error> {
    let (ir, plan) = (&conversion.module.ir, conversion.plan);
    let Some(target) = plan.consumer.target.map(|target| target.name) else { return Ok(()) };
    let keys: Vec<_> = Signature::all(ir).into_iter().map(|signature| signature.key).collect();
    if plan.is_for_micro() && keys.len() > 1 {
        return Err(Error::new(format!(
            "TFLite Micro runs one signature: choose among {} with --signature",
            keys.join(", ")
        )));
    }
    let open = |Argument { name, value, .. }| {
        let sizes = ir.shape(value).filter(|sizes| sizes.contains(&DYNAMIC))?;
        let size = |&size: &i64| if size == DYNAMIC { "N".into() } else { size.to_string() };
        let sizes = sizes.iter().map(size).collect::<Vec<_>>().join(",");
        let fault =
            format!("--target {target} needs fixed sizes: give --input-shape {name}={sizes}");
        Some(fault.into())
    };
    let faults: Vec<_> = Signature::all_inputs(ir).into_iter().filter_map(open).collect();
    if faults.is_empty() { Ok(()) } else { Err(Error::of(faults)) }
}

/// Tells what the file asks of the device.
pub(super) fn account(ir: &Ir, plan: &Plan, summary: &mut Summary) {
    if !plan.writes_litert() {
        return;
    }
    let functions: Vec<_> =
        Signature::with_functions(ir).into_iter().map(|entry| entry.1).collect();
    summary.peak_activation_bytes = tfmill_report::peak_activation_bytes(ir, &functions);
    if !ir.find_all(ir.module(), "tfl.unidirectional_sequence_lstm").is_empty() {
        summary.notes.push(
            "a fused LSTM keeps its state between calls: reset it before each sequence, with \
             reset_all_variables() in LiteRT or Reset() in TFLite Micro"
                .into(),
        );
    } else if plan.rnn == Rnn::Fused {
        summary.notes.push("--rnn fused found no LSTM to fuse".into());
    }
}
