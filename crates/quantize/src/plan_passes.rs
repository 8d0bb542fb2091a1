//! The passes that bring what the samples showed, and what was planned from it, into the module.
//!
//! Their options have no text, so `opt` cannot run them.

use crate::{Evidence, Plan, Roundings, Statistics};
use std::sync::{Arc, OnceLock};
use tfmill_rewrite::{Options, Pass};

#[derive(Clone, Default)]
pub struct Calibration {
    pub statistics: Arc<Statistics>,
    pub roundings: Arc<Roundings>,
}

impl Options for Calibration {}

impl Evidence {
    pub fn calibration(&self) -> Calibration {
        Calibration { statistics: self.statistics.clone(), roundings: self.roundings.clone() }
    }
}

pub static NOTE_STATISTICS: Pass<Calibration> = Pass::on_module(
    "tfl-note-statistics",
    "Notes on the ops what later passes need to know of the samples",
    |ir, _, run| {
        run.options.statistics.annotate(ir);
        Ok(())
    },
);

#[derive(Clone, Default)]
pub struct Application {
    pub plan: Option<Plan>,
    pub calibration: Calibration,
    /// Receives the plan as it came out, with the ops that no kernel could take raised too.
    pub outcome: Arc<OnceLock<Plan>>,
}

impl Options for Application {}

pub static APPLY_PLAN: Pass<Application> = Pass::on_module(
    "tfl-apply-plan",
    "States for each op the precision that was planned for it",
    |ir, _, run| {
        let Application { plan, calibration, outcome } = &run.options;
        let plan = plan.as_ref().ok_or("needs a plan")?;
        outcome.set(plan.apply(ir, calibration)).map_err(|_| "has applied this plan before".into())
    },
);
