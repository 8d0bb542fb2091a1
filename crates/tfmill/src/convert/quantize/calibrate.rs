//! Running the samples through the float model.
//!
//! Every sample adds to the statistics. Some also leave their outputs, for the check, and a few all
//! their values, for the plan. How many follows from the work that one run takes, and never from
//! the clock, so that the result is the same on any machine.

use super::lanes::{Course, Errand, Lane};
use super::taps::{self, Tap};
use crate::convert::plan::{Quantizing, Trial};
use crate::execute::inputs::Batches;
use crate::execute::stand_in;
use crate::job;
use crate::{Diagnostic, Error, Samples, Signature};
use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, Tensor, Traits};
use tfmill_quantize::{Evidence, Statistics, Trace};

/// The multiply-adds to spend on a check, beyond an eighth of the samples, or four to eight of them.
const CHECK_WORK: f64 = 1e8;
/// The same where the errors of layers are held against each other, which takes more samples.
const CHECK_WORK_FOR_SIZE: f64 = 5e9;
/// Of so many samples or more, an eighth are held out from choosing codes.
const FEWEST_TO_HOLD_OUT: usize = 4;
/// A check sees at least this many values of each output, if that takes no more than 32 samples.
pub const FEWEST_CHECKED_VALUES: usize = 64;
const MOST_EXPECTED_BYTES: usize = 128 << 20;
/// The multiply-adds of the runs that the plan probes, and the most of them.
const TRACE_WORK: f64 = 2e7;
const MOST_TRACES: usize = 8;

/// The samples for one signature.
pub struct Feed {
    pub key: String,
    pub function: Op,
    pub batches: Batches,
    taps: Vec<Tap>,
    /// Of what is checked.
    pub names: Vec<String>,
}

/// What the quantized model is held against.
pub struct Reference {
    pub feeds: Vec<Rc<Feed>>,
    /// In the order in which they ran.
    pub runs: Vec<Run>,
    /// Of all samples.
    pub count: usize,
    /// The multiply-adds of the runs.
    pub work: f64,
    pub is_stateful: bool,
}

pub struct Run {
    pub feed: Rc<Feed>,
    pub index: usize,
    /// `None` for a run that is needed only for the state that it leaves. An output is missing if
    /// it depends on a custom op.
    pub expected: Option<Vec<Option<Tensor>>>,
    /// Whether it has no say in the codes of weights, and so shows how they do on other inputs.
    pub is_held_out: bool,
}

impl Feed {
    fn new(ir: &Ir, signature: &Signature, function: Op, batches: Batches) -> Feed {
        let taps = taps::all(ir, function);
        let names = taps::names(ir, signature, &taps);
        Feed { key: signature.key.clone(), function, batches, taps, names }
    }

    /// An interpreter whose functions give all that is checked.
    pub fn interpreter(ir: &Ir, feeds: &[Rc<Feed>]) -> Interpreter {
        let (mut exposed, mut done) = (Cow::Borrowed(ir), HashSet::new());
        for feed in feeds.iter().filter(|feed| !feed.taps.is_empty() && done.insert(feed.function))
        {
            taps::expose(exposed.to_mut(), feed.function, &feed.taps);
        }
        interpreter(&exposed)
    }

    fn of_runs(ir: &Ir, runs: &[(String, Vec<Tensor>)]) -> Result<Vec<Feed>, Error> {
        let signatures = Signature::with_functions(ir);
        let feed = |(key, inputs): &(String, Vec<Tensor>)| {
            let (signature, function) = Signature::choose(&signatures, Some(key))?.clone();
            Ok(Feed::new(ir, &signature, function, Batches::single(inputs.clone())))
        };
        runs.iter().map(feed).collect()
    }
}

/// A model for a server may have any of TensorFlow's ops.
pub fn interpreter(ir: &Ir) -> Interpreter {
    let mut interpreter = Interpreter::new(ir, job::is_cancelled);
    interpreter.stand_in = stand_in::run;
    interpreter
}

/// What the result is judged on. Integer activations need some for each signature that was not
/// trained with ranges.
pub fn feeds(ir: &Ir, quantizing: &Quantizing) -> Result<Vec<Feed>, Error> {
    let files = match &quantizing.trial {
        Trial::Samples(files) => files,
        Trial::ToKeepFloat(runs) => return Feed::of_runs(ir, runs),
    };
    let (signatures, mut feeds) = (Signature::with_functions(ir), Vec::new());
    for samples in files {
        feeds.extend(assign(ir, &signatures, samples)?);
    }
    for (signature, function) in signatures {
        let is_trained = || !ir.find_all(function, "tfl.quantize").is_empty();
        if feeds.iter().any(|feed| feed.function == function) {
            continue;
        } else if signature.inputs.is_empty() && !feeds.is_empty() {
            feeds.push(Feed::new(ir, &signature, function, Batches::single(Vec::new())));
        } else if quantizing.activation_bits.is_some()
            && !signature.inputs.is_empty()
            && !is_trained()
        {
            let inputs: Vec<_> = signature.inputs.iter().map(|input| input.name.as_str()).collect();
            return Err(Error::new(format!(
                "integer activations need samples for {}: give --calibration FILE.npz with the arrays {}",
                signature.key,
                inputs.join(", ")
            )));
        }
    }
    Ok(feeds)
}

/// The signatures that a file of samples is for. Without a key, those whose inputs it holds.
fn assign(ir: &Ir, signatures: &[(Signature, Op)], samples: &Samples) -> Result<Vec<Feed>, Error> {
    let stated = tfmill_metadata::normalization(ir);
    let arrays = samples.clone().or_normalized(stated.as_ref()).open("the samples")?;
    let mut chosen: Vec<_> =
        signatures.iter().filter(|(it, _)| !it.inputs.is_empty() && arrays.has_all(it)).collect();
    if samples.signature.is_some() || chosen.is_empty() {
        chosen = vec![Signature::choose(signatures, samples.signature.as_deref())?];
    }
    let feed = |(signature, function): &(Signature, Op)| {
        let batches = arrays.samples(signature, ir.signature(*function).0)?;
        Ok(Feed::new(ir, signature, *function, batches))
    };
    // Signatures may share the names of their inputs but not the shapes.
    let (fitting, faulty): (Vec<_>, Vec<_>) = chosen.into_iter().map(feed).partition(Result::is_ok);
    if fitting.is_empty() { faulty } else { fitting }.into_iter().collect()
}

pub fn run_samples(
    ir: &Ir,
    feeds: Vec<Feed>,
    quantizing: &Quantizing,
) -> Result<(Evidence, Reference), Error> {
    let feeds: Vec<_> = feeds.into_iter().map(Rc::new).collect();
    let count = feeds.iter().map(|feed| feed.batches.count).sum();
    let mut calibrator = Calibrator {
        ir,
        lane: Lane {
            statistics: Statistics::default(),
            interpreter: Feed::interpreter(ir, &feeds),
        },
        traces: Vec::new(),
        reference: Reference {
            feeds: feeds.clone(),
            runs: Vec::new(),
            count,
            work: 0.0,
            is_stateful: is_stateful(ir),
        },
        needs_statistics: quantizing.activation_bits.is_some(),
        check_work: if quantizing.max_size.is_some() { CHECK_WORK_FOR_SIZE } else { CHECK_WORK },
        done: 0,
    };
    feeds.iter().try_for_each(|feed| calibrator.feed(feed, feeds.len()))?;
    let Calibrator { lane: Lane { statistics, interpreter }, traces, reference, .. } = calibrator;
    Ok((
        Evidence {
            statistics: statistics.into(),
            roundings: Default::default(),
            traces,
            interpreter,
        },
        reference,
    ))
}

/// Ranges that one input gave do not hold the next, and a check on it proves little.
pub fn alike_samples(feeds: &[Feed]) -> Vec<Diagnostic> {
    let mut keys: Vec<_> = feeds.iter().map(|feed| &feed.key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.retain(|&key| {
        let own = feeds.iter().filter(|feed| feed.key == *key);
        Batches::are_alike(&own.map(|feed| &feed.batches).collect::<Vec<_>>())
    });
    let warning = |key| {
        let message = format!(
            "the samples for {key} are all alike, so the file may be wrong for any other input: \
             give --calibration varied, real ones"
        );
        tfmill_ir::Diagnostic { severity: tfmill_ir::Severity::Warning, ..message.into() }
    };
    Diagnostic::all(keys.into_iter().map(warning).collect())
}

/// Whether a run depends on those before it, by a variable or by the random numbers that they drew.
fn is_stateful(ir: &Ir) -> bool {
    let has_effect = |op: Op| {
        ir.dialect_name(op) == "tfl"
            && !ir.has(op, Traits::PURE.and(Traits::TERMINATOR))
            && ir.regions(op).is_empty()
            && !matches!(ir.name(op), "tfl.custom" | "tfl.unidirectional_sequence_lstm")
    };
    let is_state = |op: Op| ir.is(op, "tf.VarHandleOp");
    ir.descendants(ir.module()).into_iter().any(|op| has_effect(op) || is_state(op))
}

struct Calibrator<'a> {
    ir: &'a Ir,
    lane: Lane,
    traces: Vec<Trace>,
    reference: Reference,
    needs_statistics: bool,
    check_work: f64,
    done: usize,
}

impl Calibrator<'_> {
    /// The budgets are shared among so many `feeds`.
    fn feed(&mut self, feed: &Rc<Feed>, feeds: usize) -> Result<(), Error> {
        let course = Course {
            ir: self.ir,
            feed,
            needs_statistics: self.needs_statistics,
            started: self.done.into(),
            total: self.reference.count,
        };
        let (count, first) = (feed.batches.count, course.run(&mut self.lane, Errand::FIRST)?);
        let work = first.work;
        let affordable = |budget: f64| (budget / feeds as f64 / work.max(1.0)) as usize;
        let outputs = || first.outputs.iter().flatten();
        let fewest_values = outputs().map(Tensor::len).min().unwrap_or(0).max(2);
        let bytes = outputs().map(Tensor::byte_len).sum::<usize>().max(1);
        let checked = affordable(self.check_work).max(count / 8).max((count / 4).clamp(4, 8));
        let checked =
            checked.max(FEWEST_CHECKED_VALUES / fewest_values).min(MOST_EXPECTED_BYTES / bytes);
        let traced = affordable(TRACE_WORK).clamp(1, MOST_TRACES);
        let (checked, held_out) = (checked.clamp(1, count.max(1)), count / 8);
        let errand = |index| {
            let [is_checked, is_traced] = [checked, traced].map(|it| is_chosen(index, it, count));
            Errand { index, is_checked, is_traced }
        };
        let needs_all = self.needs_statistics || self.reference.is_stateful;
        let is_needed = |it: &Errand| it.index == 0 || it.is_checked || it.is_traced || needs_all;
        let errands: Vec<_> = (0..count).map(errand).filter(is_needed).collect();
        let later = errands.get(1..).unwrap_or_default();
        let later = course.run_all(&mut self.lane, later, work, self.reference.is_stateful)?;
        let mut checked_so_far = 0;
        for (errand, outcome) in errands.into_iter().zip([first].into_iter().chain(later)) {
            let Errand { index, is_checked, is_traced } = errand;
            self.traces.extend(is_traced.then_some(outcome.trace));
            if is_checked || self.reference.is_stateful {
                let expected = is_checked.then_some(outcome.outputs);
                let is_held_out = is_checked
                    && count >= FEWEST_TO_HOLD_OUT
                    && is_chosen(checked_so_far, held_out, checked);
                checked_so_far += usize::from(is_checked);
                self.reference.runs.push(Run { feed: feed.clone(), index, expected, is_held_out });
                self.reference.work += work;
            }
        }
        self.done += count;
        Ok(())
    }
}

/// Whether `index` is among so many `wanted` that are evenly spaced, each in the middle of its share.
pub fn is_chosen(index: usize, wanted: usize, count: usize) -> bool {
    let wanted = wanted.clamp(1, count.max(1));
    let chosen_before = |index: usize| (index * wanted + count / 2) / count;
    chosen_before(index + 1) > chosen_before(index)
}
