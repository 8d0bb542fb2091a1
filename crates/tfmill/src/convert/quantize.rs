//! The steps of quantizing: run the samples, choose each op's widths, and check the result.
//!
//! Each does nothing unless the plan quantizes.

mod account;
mod calibrate;
mod check;
mod lanes;
mod refusal;
mod round;
mod size;
mod survey;
mod tally;
mod taps;

pub(super) use calibrate::feeds;

use super::Summary;
use super::plan::{Quantizing, Trial};
use super::stage::Conversion;
use crate::Error;
use calibrate::Reference;
use check::Checker;
use std::sync::{Arc, OnceLock};
use std::time::Instant;
use tfmill_ir::Ir;
use tfmill_quantize::{
    APPLY_PLAN, Calibration, EQUALIZE, Evidence, NOTE_STATISTICS, Precision, Survey,
};
use tfmill_rewrite::{AnyPass, Pipeline};

/// The precision of each op, and the reason for it.
type Widths = tfmill_quantize::Plan;

/// The passes that these steps run.
pub(super) static PASSES: &[&dyn AnyPass] = &[&EQUALIZE, &NOTE_STATISTICS, &APPLY_PLAN];

/// What each step leaves for the next.
#[derive(Default)]
pub(super) struct State {
    /// `None` if there are no samples.
    calibrated: Option<Calibrated>,
    /// As they came out of being applied.
    widths: Option<Widths>,
}

struct Calibrated {
    /// The module that each choice of widths starts from.
    float: Ir,
    /// How many warnings the conversion had given by then.
    warnings: usize,
    evidence: Evidence,
    reference: Reference,
}

pub(super) fn equalize(conversion: &mut Conversion) -> Result<(), Error> {
    let Some(quantizing) = &conversion.plan.quantizing else { return Ok(()) };
    let (ir, scheme) = (&conversion.module.ir, &quantizing.scheme);
    let feeds = feeds(ir, quantizing)?;
    let survey = (!feeds.is_empty()).then(|| Survey::new(ir, scheme)).flatten();
    let Some(mut survey) = survey else { return Ok(()) };
    timed("survey", &mut conversion.summary, || survey::take(ir, &feeds, &mut survey))?;
    conversion.run(Pipeline::default().then_with(&EQUALIZE, |it| {
        it.survey = survey.into();
        it.scheme = Some(scheme.clone());
    }))
}

pub(super) fn calibrate(conversion: &mut Conversion) -> Result<(), Error> {
    let Some(quantizing) = &conversion.plan.quantizing else { return Ok(()) };
    let ir = &conversion.module.ir;
    let feeds = feeds(ir, quantizing)?;
    if feeds.is_empty() {
        return Ok(());
    }
    if !conversion.plan.serves() {
        conversion.journal.keep_float(ir);
    }
    conversion.summary.warnings.extend(calibrate::alike_samples(&feeds));
    let (evidence, reference) = timed("calibrate", &mut conversion.summary, || {
        calibrate::run_samples(ir, feeds, quantizing)
    })?;
    let statistics = evidence.statistics.clone();
    conversion
        .run(Pipeline::default().then_with(&NOTE_STATISTICS, |it| it.statistics = statistics))?;
    let (float, warnings) = (conversion.module.ir.clone(), conversion.summary.warnings.len());
    conversion.quantizer.calibrated = Some(Calibrated { float, warnings, evidence, reference });
    Ok(())
}

pub(super) fn round_weights(conversion: &mut Conversion) -> Result<(), Error> {
    let (Some(quantizing), Some(Calibrated { float, evidence, reference, .. })) =
        (&conversion.plan.quantizing, &mut conversion.quantizer.calibrated)
    else {
        return Ok(());
    };
    let round = || round::by_samples(float, &quantizing.scheme, evidence, reference);
    evidence.roundings = timed("round", &mut conversion.summary, round)?.into();
    Ok(())
}

pub(super) fn choose_widths(conversion: &mut Conversion) -> Result<(), Error> {
    let Some(quantizing) = &conversion.plan.quantizing else { return Ok(()) };
    let evidence = conversion.quantizer.calibrated.as_mut().map(|it| &mut it.evidence);
    let calibration = evidence.as_ref().map(|it| it.calibration()).unwrap_or_default();
    let float = &conversion.module.ir;
    let widths =
        timed("plan", &mut conversion.summary, || first_choice(float, quantizing, evidence));
    conversion.quantizer.widths = Some(apply(widths, calibration, |pass| conversion.run(pass))?);
    Ok(())
}

fn first_choice(float: &Ir, quantizing: &Quantizing, evidence: Option<&mut Evidence>) -> Widths {
    let scheme = quantizing.scheme.clone();
    match quantizing.trial {
        Trial::Samples(_) => Widths::new(float, scheme, evidence),
        Trial::ToKeepFloat(_) => {
            let mut widths = Widths::new(float, scheme, None);
            widths.scheme.ladder = vec![widths.scheme.base(), Precision::Float];
            widths
        }
    }
}

/// Has `run` run the pass that states the widths in the module, and gives them as they came out.
fn apply(
    widths: Widths,
    calibration: Calibration,
    run: impl FnOnce(Pipeline) -> Result<(), Error>,
) -> Result<Widths, Error> {
    let outcome = Arc::new(OnceLock::new());
    run(Pipeline::default().then_with(&APPLY_PLAN, |it| {
        it.plan = Some(widths);
        it.calibration = calibration;
        it.outcome = outcome.clone();
    }))?;
    outcome.get().cloned().ok_or_else(|| Error::new("the choice of widths was not applied"))
}

/// Measures the error, and if that is too large searches for widths with which it is not.
pub(super) fn check(conversion: &mut Conversion) -> Result<(), Error> {
    let State { calibrated, widths } = std::mem::take(&mut conversion.quantizer);
    let (Some(quantizing), Some(mut widths)) = (&conversion.plan.quantizing, widths) else {
        return Ok(());
    };
    account::check_types(&conversion.module.ir, &widths, quantizing)?;
    if let Some(calibrated) = calibrated {
        widths = hold_to_limit(conversion, quantizing, calibrated, widths)?;
    }
    account::tell(&conversion.module.ir, &widths, quantizing, &mut conversion.summary);
    Ok(())
}

fn hold_to_limit(
    conversion: &mut Conversion,
    quantizing: &Quantizing,
    Calibrated { float, warnings, mut evidence, reference }: Calibrated,
    mut widths: Widths,
) -> Result<Widths, Error> {
    // The check packs weights of its own, and only a search needs the float ones again.
    evidence.interpreter.forget_weights();
    let plan = conversion.plan;
    let mut checker = Checker {
        float: &float,
        evidence,
        reference: &reference,
        plan,
        quantizing,
        harms: Default::default(),
    };
    let measure = |conversion: &mut Conversion, checker: &Checker| {
        timed("check", &mut conversion.summary, || checker.measure(&conversion.module.ir))
    };
    let mut findings = measure(conversion, &checker)?;
    let (quantized, options) = (&conversion.module.ir, conversion.options);
    let search = |checker: &mut Checker| match checker.search(&widths, quantized, &findings)? {
        Some(better) => Ok(better),
        None => Err(refusal::explain(checker, options, &widths, quantized)),
    };
    if quantizing.max_size.is_some() || findings.worst() > quantizing.max_error {
        let better = timed("search", &mut conversion.summary, || match quantizing.max_size {
            Some(most) => {
                size::within(most, &mut checker, (&widths, quantized, findings.worst()), search)
            }
            None => search(&mut checker),
        })?;
        conversion.summary.warnings.truncate(warnings);
        conversion.module.ir = float.clone();
        widths = apply(better, checker.evidence.calibration(), |pass| {
            conversion.run(pass.followed_by(plan.retried_passes()))
        })?;
        account::check_types(&conversion.module.ir, &widths, quantizing)?;
        findings = measure(conversion, &checker)?;
    }
    account::tell_errors(findings, &reference, &mut conversion.summary);
    Ok(widths)
}

fn timed<T>(stage: &'static str, summary: &mut Summary, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = work();
    summary.timings.push((stage, start.elapsed()));
    outcome
}
