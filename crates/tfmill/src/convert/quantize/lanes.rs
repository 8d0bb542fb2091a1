//! Running samples side by side.
//!
//! The ops of a small model are over before a second core could start to help, so the cores share out
//! the samples instead. Which lane takes which does not depend on the cores, and so no sum does.

use super::calibrate::Feed;
use crate::job::{self, Stage};
use crate::{Error, Job};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use tfmill_interp::{Floats, Interpreter};
use tfmill_ir::{Ir, Op, Tensor, Value};
use tfmill_quantize::{Statistics, Trace};

const MOST_LANES: usize = 4;
/// With more multiply-adds in a run, each op keeps the cores busy, and lanes would only take memory.
const MOST_WORK: f64 = 2e9;

/// Runs samples one after another.
pub struct Lane {
    pub interpreter: Interpreter,
    pub statistics: Statistics,
}

/// A sample to run, and what to keep of it.
#[derive(Clone, Copy)]
pub struct Errand {
    pub index: usize,
    pub is_checked: bool,
    pub is_traced: bool,
}

impl Errand {
    /// It shows how much work a run takes, and packs the weights for all that follow.
    pub const FIRST: Errand = Errand { index: 0, is_checked: true, is_traced: true };
}

/// What one run gave.
pub struct Outcome {
    /// Empty unless it is checked.
    pub outputs: Vec<Option<Tensor>>,
    pub trace: Trace,
    pub work: f64,
}

/// What all lanes have in common.
pub struct Course<'a> {
    pub ir: &'a Ir,
    pub feed: &'a Feed,
    pub needs_statistics: bool,
    /// Of the samples of all signatures.
    pub started: AtomicUsize,
    pub total: usize,
}

impl Course<'_> {
    /// Leaves all statistics in `main`. One run takes so much `work`.
    pub fn run_all(
        &self,
        main: &mut Lane,
        errands: &[Errand],
        work: f64,
        is_stateful: bool,
    ) -> Result<Vec<Outcome>, Error> {
        let in_turn = |lane: &mut Lane, errands: &[Errand]| -> Result<Vec<_>, Error> {
            errands.iter().map(|&errand| self.run(lane, errand)).collect()
        };
        // Only this thread is known to have the stack for loops and calls.
        let nests = |op: Op| !self.ir.regions(op).is_empty() || self.ir.callee(op).is_some();
        if is_stateful || work > MOST_WORK || self.ir.children(self.feed.function).any(nests) {
            return in_turn(main, errands);
        }
        let lane =
            || Lane { interpreter: main.interpreter.clone(), statistics: Statistics::default() };
        let shares = errands.chunks(errands.len().div_ceil(MOST_LANES).max(1));
        let (shares, job): (Vec<_>, _) = (shares.map(|it| (lane(), it)).collect(), Job::current());
        let finish =
            |(mut lane, errands)| Ok((job.run(|| in_turn(&mut lane, errands))?, lane.statistics));
        let finished: Vec<Result<_, Error>> = shares.into_par_iter().map(finish).collect();
        let mut all = Vec::new();
        for share in finished {
            let (outcomes, statistics) = share?;
            main.statistics.merge(statistics);
            all.extend(outcomes);
        }
        Ok(all)
    }

    pub fn run(&self, lane: &mut Lane, errand: Errand) -> Result<Outcome, Error> {
        let (Course { ir, feed, total, .. }, Errand { index, .. }) = (self, errand);
        let done = self.started.fetch_add(1, Ordering::Relaxed);
        job::enter(Stage::Calibrating { done, total: *total })?;
        let (Lane { statistics, interpreter }, mut trace, mut work) = (lane, Trace::default(), 0.0);
        let mut observe = |value: Value, tensor: &Tensor| {
            if let Some(elements) = Floats::of(tensor).filter(|_| self.needs_statistics) {
                statistics.observe(ir, value, &elements, tensor.shape());
            }
            if errand.is_traced {
                trace.insert(value, tensor.clone());
                work += super::check::work(ir, value, tensor);
            }
        };
        let outputs = interpreter.observe(feed.function, &feed.batches.get(index)?, &mut observe);
        let outputs = outputs.map_err(|mut fault| {
            fault.message += &format!(" (while calibrating with sample {index})");
            Error::of(vec![fault])
        })?;
        for (op, peak) in interpreter.reset_lstms() {
            statistics.observe_cell(op, peak);
        }
        Ok(Outcome { outputs: if errand.is_checked { outputs } else { Vec::new() }, trace, work })
    }
}
