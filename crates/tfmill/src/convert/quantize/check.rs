//! Running a quantized module on the samples, and searching for a plan whose error is low enough.

use super::calibrate::{Feed, Reference, Run};
use super::tally::Tally;
use super::{Widths, account, apply};
use crate::convert::plan::{Plan, Quantizing};
use crate::execute::comparison::Comparison;
use crate::job::{self, Stage};
use crate::{Error, Module, Pipeline, RunOptions};
use std::cell::OnceCell;
use std::collections::HashMap;
use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_quantize::{Evidence, Precision, Search, Suspect};

/// The multiply-adds to spend on a search, and the fewest and most trials that this may mean.
const SEARCH_WORK: f64 = 3e10;
const TRIALS: (usize, usize) = (12, 300);
/// The multiply-adds to spend on trying each layer at 4 bits, unless one sample each takes more.
const HARM_WORK: f64 = 5e10;
/// What rounding a weight, and rewriting an op, count for in multiply-adds.
const WORK_PER_WEIGHT: f64 = 100.0;
const WORK_PER_OP: f64 = 1e6;

pub struct Checker<'a> {
    pub float: &'a Ir,
    pub evidence: Evidence,
    pub reference: &'a Reference,
    pub plan: &'a Plan<'a>,
    pub quantizing: &'a Quantizing,
    pub harms: OnceCell<Vec<f64>>,
}

/// What a check found.
#[derive(Default)]
pub struct Findings {
    pub outputs: Vec<Comparison>,
    /// Why the module did not run, if it did not.
    pub failure: Option<String>,
    /// The op whose integer kernel stopped the run.
    failed_kernel: Option<Op>,
}

impl Findings {
    pub fn worst(&self) -> f64 {
        let errors = self.outputs.iter().map(|output| output.deviation.error());
        errors.chain(self.failure.as_ref().map(|_| f64::INFINITY)).fold(0.0, f64::max)
    }

    fn failed(why: impl ToString) -> Findings {
        Findings { failure: Some(why.to_string()), ..Findings::default() }
    }
}

impl Checker<'_> {
    pub fn measure(&self, quantized: &Ir) -> Result<Findings, Error> {
        let runs: Vec<_> = self.reference.runs.iter().collect();
        self.measure_on(quantized, &runs, Stage::Doing("checking the result"))
    }

    fn measure_on(&self, ir: &Ir, runs: &[&Run], stage: Stage) -> Result<Findings, Error> {
        let mut interpreter = Feed::interpreter(ir, &self.reference.feeds);
        let (mut tallies, mut places) = (Vec::new(), HashMap::new());
        for run in runs {
            job::enter(stage)?;
            let (feed, inputs) = (&run.feed, run.feed.batches.get(run.index)?);
            let outputs = match interpreter.outputs(feed.function, &inputs) {
                Ok(outputs) => outputs,
                Err(fault) => {
                    let failed_kernel = interpreter.failed_kernel;
                    return Ok(Findings {
                        failed_kernel,
                        ..Findings::failed(Error::of(vec![fault]))
                    });
                }
            };
            interpreter.reset_lstms();
            let pairs = outputs.iter().zip(run.expected.iter().flatten()).enumerate();
            for (index, (found, expected)) in
                pairs.filter_map(|(at, (a, b))| Some((at, a.as_ref().zip(b.as_ref())?)))
            {
                let place = *places.entry((feed.function, index)).or_insert_with(|| {
                    tallies.push(Tally::new(&feed.key, &feed.names[index]));
                    tallies.len() - 1
                });
                let is_held_out = run.is_held_out && self.evidence.roundings.is_fitted;
                tallies[place].add(found, expected, is_held_out);
            }
        }
        Ok(Findings {
            outputs: tallies.into_iter().map(Tally::into_comparison).collect(),
            ..Findings::default()
        })
    }

    /// Applies widths to a copy of the float module, unseen.
    pub fn quantized(
        &self,
        widths: &Widths,
        plan: &Plan,
        quantizing: &Quantizing,
    ) -> Result<Ir, Error> {
        let mut module = Module { ir: self.float.clone() };
        let widths = apply(widths.clone(), self.evidence.calibration(), |pass| {
            let options = RunOptions { verify_each: false, ..RunOptions::default() };
            module.run(&Pipeline(pass.followed_by(plan.retried_passes())), &options).map(drop)
        })?;
        account::check_types(&module.ir, &widths, quantizing).map(|()| module.ir)
    }

    pub fn trial(
        &self,
        widths: &Widths,
        plan: &Plan,
        quantizing: &Quantizing,
    ) -> Result<Findings, Error> {
        match self.quantized(widths, plan, quantizing) {
            Ok(quantized) => self.measure(&quantized),
            Err(error) => {
                job::enter(Stage::Doing("checking the result")).map(|()| Findings::failed(error))
            }
        }
    }

    /// For each tensor of weights that may have 4 bits: the error if it alone does, and all else is
    /// in float.
    pub fn harms(&self) -> Result<&[f64], Error> {
        if let Some(harms) = self.harms.get() {
            return Ok(harms);
        }
        let (roundings, reference) = (&self.evidence.roundings, self.reference);
        let (total, mut runs) = (roundings.narrow().len(), Vec::from_iter(&reference.runs));
        if !reference.is_stateful {
            // Each signature's first, then each one's second, and so on.
            let mut taken = HashMap::new();
            runs.sort_by_key(|run| !run.is_held_out);
            runs.sort_by_cached_key(|run| {
                *taken.entry(run.feed.function).and_modify(|it| *it += 1).or_insert(0)
            });
            let share = HARM_WORK / (total as f64 * reference.work).max(1.0);
            runs.truncate(((share * runs.len() as f64) as usize).max(taken.len()));
        }
        let harm = |(done, narrow)| {
            let rounded = roundings.with_only(self.float, narrow);
            Ok(self.measure_on(&rounded, &runs, Stage::Weighing { done, total })?.worst())
        };
        let harms =
            roundings.narrow().iter().enumerate().map(harm).collect::<Result<_, Error>>()?;
        Ok(self.harms.get_or_init(|| harms))
    }

    /// `quantized` is what `widths` gave, and `findings` what its check found.
    pub fn search(
        &mut self,
        widths: &Widths,
        quantized: &Ir,
        findings: &Findings,
    ) -> Result<Option<Widths>, Error> {
        let (ir, ops) = (self.float, self.float.descendants(self.float.module()));
        let mut suspects = tfmill_quantize::suspects(ir, &mut self.evidence, widths, quantized);
        // Under integer activations, an op's own error does not tell what part its weights have.
        if widths.scheme.has_integer_activations {
            let narrow = self.evidence.roundings.narrow().iter().zip(self.harms()?);
            suspects.extend(narrow.map(|(it, &harm)| Suspect { ops: it.layers.clone(), harm }));
        }
        let failed = findings.failed_kernel.filter(|op| ops.contains(op));
        suspects.extend(failed.map(|op| Suspect { ops: vec![op], harm: f64::INFINITY }));
        let work_of = |op: Op| {
            let traced = |&value: &Value| {
                let tensor = self.evidence.traces.iter().find_map(|trace| trace.get(&value))?;
                Some(work(ir, value, tensor))
            };
            ir.results(op).iter().filter_map(traced).sum::<f64>()
        };
        let weights_of = |op: Op| {
            let constants = ir.operands(op).iter().filter_map(|&it| ir.const_tensor(it));
            constants.map(|constant| constant.len() as f64).sum::<f64>()
        };
        let all_work = ops.iter().map(|&op| work_of(op)).sum::<f64>().max(1.0);
        let all_weights = ops.iter().map(|&op| weights_of(op)).sum::<f64>().max(1.0);
        let trial_work =
            self.reference.work + WORK_PER_WEIGHT * all_weights + WORK_PER_OP * ops.len() as f64;
        // Most of what is raised from 4 bits gets 8, which take no longer.
        let time_counts = if widths.scheme.base() == Precision::Int4 { 0.1 } else { 1.0 };
        let search = Search {
            ir,
            limit: self.quantizing.max_error,
            trials: ((SEARCH_WORK / trial_work) as usize).clamp(TRIALS.0, TRIALS.1),
            // Its share of the time and of the size, and a little for being one op more.
            cost: &|op| {
                time_counts * work_of(op) / all_work
                    + weights_of(op) / all_weights
                    + 0.1 / ops.len() as f64
            },
            error_of: &mut |widths| Ok(self.trial(widths, self.plan, self.quantizing)?.worst()),
        };
        search.run(widths, suspects)
    }
}

/// The multiply-adds that making a value takes, or what takes as long.
pub fn work(ir: &Ir, value: Value, tensor: &Tensor) -> f64 {
    const PER_ELEMENT: f64 = 16.0;
    let per_element = |op: Op| {
        let elements =
            ir.shape(value)?.iter().map(|size| size.unsigned_abs() as f64).product::<f64>();
        Some(tfmill_report::multiply_adds(ir, op)? as f64 / elements.max(1.0))
    };
    tensor.len() as f64 * (PER_ELEMENT + ir.defining_op(value).and_then(per_element).unwrap_or(0.0))
}
