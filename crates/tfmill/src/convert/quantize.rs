//! Quantizing a converted model: run the samples, plan, apply the plan, and check the result.

mod account;
mod calibrate;
mod check;
mod options;
mod passes;
mod refusal;
mod taps;

pub(super) use calibrate::feeds;
pub(super) use options::{activation_bits, check_options};
pub(super) use passes::{completion, preparation};

use super::{ConvertOptions, Summary};
use crate::{Error, Module, Report};
use calibrate::Feed;
use check::Checker;
use std::time::Instant;
use tfmill_quantize::{Evidence, Plan, Precision, Statistics};
use tfmill_rewrite::Pipeline;

/// Runs passes where the user can follow them.
pub(super) type Runner<'a> = &'a mut dyn FnMut(&mut Module, Pipeline) -> Result<Report, Error>;

/// What the result is judged on.
pub(crate) enum Trial {
    /// The files of `--calibration`, if any.
    Calibration,
    /// One run of each of these signatures, to learn what `--keep-float` must name for a conversion
    /// that has no samples.
    ToKeepFloat(Vec<(String, Vec<tfmill_ir::Tensor>)>),
}

/// Takes the prepared float module to its final form.
pub(super) fn quantize(
    module: &mut Module,
    (options, trial): (&ConvertOptions, &Trial),
    run: Runner,
    summary: &mut Summary,
) -> Result<(), Error> {
    let feeds = match trial {
        Trial::Calibration => feeds(&module.ir, options)?,
        Trial::ToKeepFloat(runs) => Feed::of_runs(&module.ir, runs)?,
    };
    let Some((mut evidence, reference)) = calibrate::calibrate(module, &feeds, options, summary)?
    else {
        let plan = Plan::new(&module.ir, options::scheme(options), None);
        let outcome = apply(module, &plan, &Statistics::default(), options, run, summary)?;
        account::tell(&module.ir, &outcome, options, summary);
        return Ok(());
    };
    let float = module.ir.clone();
    let plan = timed("plan", summary, || default_plan(&float, (options, trial), &mut evidence));
    let warnings = summary.warnings.clone();
    let mut outcome = apply(module, &plan, &evidence.statistics, options, run, summary)?;
    let mut checker = Checker { float: &float, evidence, reference: &reference, options };
    let mut findings = timed("check", summary, || checker.measure(&module.ir))?;
    if findings.worst() > options::max_error(options) {
        let start = Instant::now();
        let Some(better) = checker.search(&outcome, &module.ir, &findings)? else {
            return Err(refusal::explain(&mut checker, &outcome, &module.ir));
        };
        summary.timings.push(("search", start.elapsed()));
        (summary.warnings, module.ir) = (warnings, float.clone());
        outcome = apply(module, &better, &checker.evidence.statistics, options, run, summary)?;
        findings = timed("check", summary, || checker.measure(&module.ir))?;
    }
    account::tell_errors(findings, &reference, summary);
    account::tell(&module.ir, &outcome, options, summary);
    Ok(())
}

fn default_plan(
    float: &tfmill_ir::Ir,
    (options, trial): (&ConvertOptions, &Trial),
    evidence: &mut Evidence,
) -> Plan {
    let scheme = options::scheme(options);
    match trial {
        Trial::Calibration => Plan::new(float, scheme, Some(evidence)),
        Trial::ToKeepFloat(_) => {
            let mut plan = Plan::new(float, scheme, None);
            plan.scheme.ladder = vec![plan.scheme.base(), Precision::Float];
            plan
        }
    }
}

/// Gives the plan as it came out.
fn apply(
    module: &mut Module,
    plan: &Plan,
    statistics: &Statistics,
    options: &ConvertOptions,
    run: Runner,
    summary: &mut Summary,
) -> Result<Plan, Error> {
    let outcome = timed("apply the plan", summary, || plan.apply(&mut module.ir, statistics));
    summary.add(run(module, completion(options))?);
    account::check_types(&module.ir, &outcome, options)?;
    Ok(outcome)
}

fn timed<T>(stage: &'static str, summary: &mut Summary, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = work();
    summary.timings.push((stage, start.elapsed()));
    outcome
}
