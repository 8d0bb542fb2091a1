//! Running the samples again, to choose each layer's codes by what it takes.

use super::calibrate::{Feed, Reference, is_chosen};
use crate::Error;
use crate::job::{self, Stage};
use std::collections::HashSet;
use std::rc::Rc;
use tfmill_ir::{Ir, Tensor, Value};
use tfmill_quantize::{Batch, Effort, Evidence, Precision, Roundings, Scheme};

/// One sample may give a layer all the inputs that it needs, but they would be much alike.
const FEWEST_SAMPLES: usize = 32;
/// The multiply-adds to spend on more samples than that, in each run through them.
const WORK: f64 = 1e11;

/// Under 8-bit activations, 8-bit weights cause the smaller part of the error. They get a small share
/// of the time: few samples, and one weight for so many multiply-adds of calibration.
const FEWEST_SAMPLES_IN_INT8: usize = 2;
const WORK_IN_INT8: f64 = 1e8;
const WORK_PER_WEIGHT_IN_INT8: f64 = 2e4;
const FEWEST_WEIGHTS_IN_INT8: usize = 200_000;

fn effort(scheme: &Scheme, reference: &Reference, available: usize) -> Effort {
    let work_of_one = (reference.work / reference.runs.len().max(1) as f64).max(1.0);
    let (fewest_samples, work, most_weights) = match scheme.base() {
        Precision::Int8 if scheme.has_integer_activations => {
            let share = work_of_one * reference.count as f64 / WORK_PER_WEIGHT_IN_INT8;
            (FEWEST_SAMPLES_IN_INT8, WORK_IN_INT8, FEWEST_WEIGHTS_IN_INT8.max(share as usize))
        }
        _ => (FEWEST_SAMPLES, WORK, usize::MAX),
    };
    let most_samples = ((work / work_of_one) as usize).max(fewest_samples).min(available);
    Effort { fewest_samples, most_samples, most_weights }
}

pub fn by_samples(
    ir: &Ir,
    scheme: &Scheme,
    evidence: &mut Evidence,
    reference: &Reference,
) -> Result<Roundings, Error> {
    let held_out = reference.runs.iter().filter(|run| run.is_held_out);
    let held_out: HashSet<_> = held_out.map(|run| (Rc::as_ptr(&run.feed), run.index)).collect();
    let free = |feed: &Rc<Feed>| -> Vec<usize> {
        (0..feed.batches.count).filter(|&at| !held_out.contains(&(Rc::as_ptr(feed), at))).collect()
    };
    let free: Vec<_> = reference.feeds.iter().map(free).collect();
    let available: usize = free.iter().map(Vec::len).sum();
    let effort = effort(scheme, reference, available);

    let (batches, mut roundings) =
        (Batch::all(ir, scheme, &evidence.traces, effort), Roundings::default());
    let total = batches.len();
    for (done, mut batch) in batches.enumerate() {
        let goes_on = || job::enter(Stage::Rounding { done, total });
        for (feed, free) in reference.feeds.iter().zip(&free) {
            // A layer in a function that this one calls may run at any time.
            let end = ir.function_return(feed.function).and_then(|end| ir.previous(end));
            let last = batch.last_op(feed.function).filter(|_| !reference.is_stateful).or(end);
            let wanted = (batch.samples * free.len()).div_ceil(available.max(1));
            let chosen = (0..free.len()).filter(|&at| is_chosen(at, wanted, free.len()));
            for (at, last) in chosen.filter_map(|at| Some((at, last?))) {
                goes_on()?;
                let inputs = feed.batches.get(free[at])?;
                let observe = &mut |value: Value, tensor: &Tensor| _ = batch.observe(value, tensor);
                let outcome =
                    evidence.interpreter.observe_until(last, feed.function, &inputs, observe);
                // The sample has run before. It can fail now only for the state that it finds.
                outcome.or_else(|_| goes_on())?;
                evidence.interpreter.reset_lstms();
                batch.end_sample();
            }
        }
        batch.round(&mut roundings, !held_out.is_empty(), goes_on)?;
    }
    Ok(roundings)
}
