//! Running samples through a model, to learn the ranges of its values.

use super::{ConvertOptions, Samples, Signature};
use crate::Error;
use crate::execute::arrays::{Arrays, Batches};
use crate::job::{self, Stage};
use std::io::Write;
use tfmill_interp::{Floats, Interpreter};
use tfmill_ir::{Ir, Op, Tensor};
use tfmill_quantize::Calibration;

pub(super) fn calibrate(ir: &mut Ir, options: &ConvertOptions, bits: u32) -> Result<(), Error> {
    let signatures = Signature::with_functions(ir);
    let mut work = Vec::new();
    for samples in &options.calibration {
        work.extend(assign(ir, &signatures, samples)?);
    }
    for (signature, function) in &signatures {
        let is_trained = || !ir.find_all(*function, "tfl.quantize").is_empty();
        match work.iter().any(|(fed, _)| fed == function) {
            false if signature.inputs.is_empty() && !work.is_empty() => {
                work.push((*function, Batches::one()))
            }
            false if !signature.inputs.is_empty() && !is_trained() => {
                let inputs: Vec<_> =
                    signature.inputs.iter().map(|input| input.name.as_str()).collect();
                return Err(Error::new(format!(
                    "integer activations need samples for {}: give --calibration FILE.npz with the arrays {}",
                    signature.key,
                    inputs.join(", ")
                )));
            }
            _ => {}
        }
    }
    let (mut interpreter, mut calibration) =
        (Interpreter::new(ir, job::is_cancelled), Calibration::default());
    let runs = work
        .iter()
        .flat_map(|(function, batches)| (0..batches.count).map(move |at| (*function, batches, at)));
    let total = runs.clone().count();
    for (done, (function, batches, index)) in runs.enumerate() {
        job::enter(Stage::Calibrating { done, total })?;
        if options.progress {
            show_progress(done, total);
        }
        let mut observe = |value, tensor: &Tensor| {
            if let Some(elements) = Floats::of(tensor) {
                calibration.observe(
                    ir,
                    value,
                    &elements,
                    tensor.shape().last().map_or(1, |&width| width),
                );
            }
        };
        let outcome = batches.get(index).and_then(|inputs| {
            interpreter.observe(function, &inputs, &mut observe).map_err(|mut fault| {
                fault.message += &format!(" (while calibrating with sample {index})");
                Error::of(vec![fault])
            })
        });
        if options.progress && (outcome.is_err() || done + 1 == total) {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
        outcome?;
        interpreter
            .reset_lstms()
            .into_iter()
            .for_each(|(op, peak)| calibration.observe_cell(op, peak));
    }
    calibration.annotate(ir, bits);
    Ok(())
}

/// The functions that a file of samples is for. Without a key, those whose inputs it holds.
pub(super) fn assign(
    ir: &Ir,
    signatures: &[(Signature, Op)],
    samples: &Samples,
) -> Result<Vec<(Op, Batches)>, Error> {
    let arrays = Arrays::read(&samples.file)?;
    let mut chosen: Vec<_> =
        signatures.iter().filter(|(it, _)| !it.inputs.is_empty() && arrays.has_all(it)).collect();
    if samples.signature.is_some() || chosen.is_empty() {
        chosen = vec![Signature::choose(signatures, samples.signature.as_deref())?];
    }
    let batches = |(signature, function): &(Signature, Op)| {
        Ok((*function, arrays.samples(signature, ir.signature(*function).0)?))
    };
    // Signatures may share the names of their inputs but not the shapes.
    let (fitting, faulty): (Vec<_>, Vec<_>) =
        chosen.into_iter().map(batches).partition(Result::is_ok);
    if fitting.is_empty() { faulty } else { fitting }.into_iter().collect()
}

fn show_progress(done: usize, total: usize) {
    const WIDTH: usize = 30;
    let bar = "#".repeat(WIDTH * done / total);
    let _ = write!(std::io::stderr(), "\rcalibrating [{bar:WIDTH$}] {done}/{total}");
}
