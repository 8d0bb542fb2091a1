//! Comparing a converted model with its original.

use super::comparison::Comparison;
use super::inputs::{Batches, Inputs, is_same_name};
use super::layers::Trace;
use super::{OutputError, Runnable, UNFILED_INPUT, remedy, seeded};
use crate::convert::Depth;
use crate::frontend::{Flag, Source};
use crate::{
    ConvertOptions, Diagnostic, Error, ModelSource, Port, Quantization, Samples, Signature, job,
};
use std::path::PathBuf;
use tfmill_ir::{Ir, Op, Tensor};

const FLOAT_TOLERANCE: f64 = 1e-4;
const MOST_LAYERS: usize = 5;

/// The choices of [`verify`]. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// An `.npz` file with an array for each input, for one run or as samples for many. Without
    /// one, inputs are seeded.
    pub input: Option<PathBuf>,
    /// Takes the place of `input`, for arrays in memory or pictures to normalize.
    pub samples: Option<Samples>,
    /// The error to allow; by default 1e-4 for a float model and for a quantized one what
    /// `convert` allows: 0.25, or 0.5 with weights of 4 bits.
    pub tolerance: Option<f64>,
}

impl VerifyOptions {
    fn samples(&self) -> Option<Samples> {
        self.samples.clone().or_else(|| self.input.as_ref().map(Samples::new))
    }
}

/// What [`verify`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// Whether no kernel's limit is broken, and every output is within the tolerance if `judged`.
    pub passed: bool,
    /// Whether the errors count. They do not for a calibrated model on seeded inputs, which are
    /// unlike its samples, unless a tolerance was given.
    pub judged: bool,
    /// Whether the inputs were made up.
    pub seeded: bool,
    /// The number of runs that were compared.
    pub samples: usize,
    /// Whether the converted model is quantized, so that its errors are root mean squares.
    pub quantized: bool,
    /// The error that was allowed.
    pub tolerance: f64,
    /// The error of each output.
    pub outputs: Vec<OutputError>,
    /// The layers that add the most error, worst first.
    pub layers: Vec<LayerError>,
    /// The ops that break a limit of their kernel, so that a runtime refuses them or gets them wrong.
    pub faults: Vec<Diagnostic>,
    /// For a quantized model that failed: the flags of `convert` that mend it, if some were found.
    pub remedy: Vec<String>,
    /// What limits the comparison, in words.
    pub notes: Vec<String>,
}

/// A layer at which the relative root-mean-square error grows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerError {
    /// The name of its node in the original.
    pub name: String,
    /// The error of its result.
    pub error: f64,
    /// How much more that is than the error of its inputs.
    pub added: f64,
}

/// Runs both models on the same inputs, the original as it is imported, and compares them.
pub fn verify(
    original: impl Into<ModelSource>,
    converted: impl Into<ModelSource>,
    options: &VerifyOptions,
) -> Result<Verification, Error> {
    let (original, converted) = (&original.into(), &converted.into());
    job::contain("comparing the models", || verify_models(original, converted, options))
}

fn verify_models(
    original: &ModelSource,
    converted: &ModelSource,
    options: &VerifyOptions,
) -> Result<Verification, Error> {
    let attempt = |depth| {
        let mut converted = Runnable::load(converted, &ConvertOptions::default(), Depth::Imported)?;
        let samples = options.samples().map(|it| converted.normalized(&it));
        let arrays = samples.as_ref().map(|it| it.open(UNFILED_INPUT)).transpose()?;
        let cut = cut_like(original, &converted)?;
        let mut model = Runnable::load(original, &cut, depth)?;
        let chosen = choose(&converted, arrays.as_ref())?;
        let mut found = compare(&mut model, &mut converted, &chosen, options)?;
        if found.quantized && !found.passed {
            let cut = ConvertOptions { max_error: Some(found.tolerance), ..cut };
            found.remedy =
                find_remedy(original, &converted, &chosen, cut, samples).unwrap_or_default();
        }
        Ok::<_, Error>(found)
    };
    attempt(Depth::Imported).or_else(|error| {
        let mut found = attempt(Depth::Converted).map_err(|_| error.clone())?;
        let why = error.diagnostics().first().map(|it| it.message.as_str()).unwrap_or_default();
        found.notes.push(format!("the original ran only after conversion to float, so a wrong rewrite would not show: {why}"));
        Ok(found)
    })
}

/// A graph is cut where the converted model was, and gets the same layout.
fn cut_like(original: &ModelSource, converted: &Runnable) -> Result<ConvertOptions, Error> {
    let frontend = Source::open(original)?.frontend;
    let mut options = ConvertOptions::default();
    if let (false, [(signature, _)]) = (frontend.has_signatures, &converted.signatures[..]) {
        let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect();
        (options.inputs, options.outputs) = (names(&signature.inputs), names(&signature.outputs));
    }
    if frontend.takes.contains(&Flag::ChannelsLast) {
        options.channels_last = tfmill_onnx_io::moved_ends(&converted.ir);
    }
    Ok(options)
}

/// The signatures to compare, each with its inputs, and the keys of those that have none.
struct Chosen {
    runs: Vec<(Signature, Op, Batches)>,
    left_out: Vec<String>,
}

fn choose(converted: &Runnable, arrays: Option<&Inputs>) -> Result<Chosen, Error> {
    let feed = |(signature, function): &(Signature, Op)| {
        let batches = match arrays {
            Some(arrays) => arrays.runs(signature, converted.ir.signature(*function).0)?,
            None => Batches::single(seeded::inputs(&converted.ir, signature, *function)?),
        };
        Ok::<_, Error>((signature.clone(), *function, batches))
    };
    let mut chosen = Chosen { runs: Vec::new(), left_out: Vec::new() };
    for entry in &converted.signatures {
        let run = match arrays {
            None => Some(feed(entry)?),
            Some(arrays) if arrays.has_all(&entry.0) && !entry.0.inputs.is_empty() => {
                feed(entry).ok()
            }
            Some(_) => None,
        };
        match run {
            Some(run) => chosen.runs.push(run),
            None => chosen.left_out.push(entry.0.key.clone()),
        }
    }
    if chosen.runs.is_empty() {
        // They name no signature, or this says what is wrong with them.
        let run = feed(Signature::choose(&converted.signatures, None)?)?;
        chosen.left_out.retain(|key| *key != run.0.key);
        chosen.runs.push(run);
    }
    Ok(chosen)
}

fn compare(
    original: &mut Runnable,
    converted: &mut Runnable,
    chosen: &Chosen,
    options: &VerifyOptions,
) -> Result<Verification, Error> {
    let mode = remedy::mode_of(&converted.ir).or_else(|| remedy::mode_on_server(&converted.ir));
    let is_calibrated = mode.and_then(Quantization::activation_bits).is_some();
    let mut found = Verification {
        quantized: mode.is_some(),
        seeded: options.samples().is_none(),
        judged: !is_calibrated || options.samples().is_some() || options.tolerance.is_some(),
        tolerance: options
            .tolerance
            .or(mode.map(Quantization::default_max_error))
            .unwrap_or(FLOAT_TOLERANCE),
        faults: broken_limits(&converted.ir),
        notes: chosen
            .left_out
            .iter()
            .map(|key| format!("{key} was not run: its inputs were not given"))
            .collect(),
        ..Verification::default()
    };
    for (signature, function, batches) in &chosen.runs {
        match compare_signature(original, converted, (signature, *function), batches, &mut found) {
            // What breaks a limit need not run, and has failed anyway.
            Err(error) if !found.faults.is_empty() => {
                found.notes.push(format!("{} did not run: {error}", signature.key))
            }
            outcome => outcome?,
        }
    }
    let converted_alone = Vec::from_iter(original.interpreter.stood_in_for.iter().copied());
    found.notes.extend((!converted_alone.is_empty()).then(|| {
        let ops = converted_alone.join(", ");
        format!("{ops} ran as converted, so a wrong rewrite of these ops would not show")
    }));
    found.layers.sort_by(|a, b| b.added.total_cmp(&a.added));
    found.layers.truncate(MOST_LAYERS);
    let is_accurate = found.outputs.iter().all(|output| output.error <= found.tolerance);
    found.passed = found.faults.is_empty() && (is_accurate || !found.judged);
    Ok(found)
}

fn broken_limits(ir: &Ir) -> Vec<Diagnostic> {
    let fault = |op: Op| tfmill_tfl::check_integer_limits(ir, op).err();
    Diagnostic::all(ir.descendants(ir.module()).into_iter().filter_map(fault).collect())
}

fn compare_signature(
    original: &mut Runnable,
    converted: &mut Runnable,
    (signature, function): (&Signature, Op),
    batches: &Batches,
    found: &mut Verification,
) -> Result<(), Error> {
    let known = original.signatures.iter().any(|(it, _)| it.key == signature.key);
    let key = Some(signature.key.as_str()).filter(|_| known || converted.signatures.len() > 1);
    let (model, twin) = Signature::choose(&original.signatures, key)?.clone();
    let sources = counterparts(&model.inputs, &signature.inputs)?;
    let places = counterparts(&signature.outputs, &model.outputs)?;
    let mut comparisons: Vec<_> =
        signature.outputs.iter().map(|port| Comparison::new(&signature.key, &port.name)).collect();
    let fail = |fault| Error::of(vec![fault]);
    for index in 0..batches.count {
        job::enter(job::Stage::Doing("comparing the models"))?;
        let inputs = batches.get(index)?;
        let given: Vec<_> = sources.iter().map(|&at| inputs[at].clone()).collect();
        // The layers are compared on the first run alone.
        let mut trace = (index == 0).then(|| Trace::new(found.quantized));
        let (expected, outputs) = match &mut trace {
            Some(trace) => {
                let expect =
                    &mut |value, tensor: &Tensor| trace.expect(&original.ir, value, tensor);
                let expected = original.interpreter.run(twin, &given, expect);
                let compare =
                    &mut |value, tensor: &Tensor| trace.compare(&converted.ir, value, tensor);
                (expected, converted.interpreter.run(function, &inputs, compare))
            }
            None => (
                original.interpreter.run_unobserved(twin, &given),
                converted.interpreter.run_unobserved(function, &inputs),
            ),
        };
        let (expected, outputs) = (expected.map_err(fail)?, outputs.map_err(fail)?);
        original.interpreter.reset_lstms();
        converted.interpreter.reset_lstms();
        for (at, comparison) in comparisons.iter_mut().enumerate() {
            let distance = comparison.add(&outputs[at], &expected[places[at]]);
            trace
                .iter_mut()
                .for_each(|it| it.set_error(converted.ir.returned(function)[at], distance.rms));
        }
        found.layers.extend(trace.into_iter().flat_map(|trace| trace.culprits(&converted.ir)));
    }
    found.samples += batches.count;
    found.outputs.extend(comparisons.iter().map(|output| output.result(found.quantized)));
    Ok(())
}

fn find_remedy(
    original: &ModelSource,
    converted: &Runnable,
    chosen: &Chosen,
    cut: ConvertOptions,
    samples: Option<Samples>,
) -> Option<Vec<String>> {
    let options = remedy::options_of(&converted.ir, chosen.runs.first()?.1, cut);
    if let Some(samples) = &samples {
        return remedy::with_samples(original, &options, samples);
    }
    tfmill_ir::require!(options.quantize?.activation_bits().is_none());
    let run = |(signature, _, batches): &(Signature, Op, Batches)| {
        Some((signature.key.clone(), batches.get(0).ok()?))
    };
    remedy::by_keeping_floats(
        original,
        &options,
        chosen.runs.iter().map(run).collect::<Option<_>>()?,
    )
}

/// For each of `ports`, its position among the `others`: by name, or in order if no name is shared.
fn counterparts(ports: &[Port], others: &[Port]) -> Result<Vec<usize>, Error> {
    let find = |port: &Port| others.iter().position(|other| is_same_name(&other.name, &port.name));
    if ports.len() == others.len() && ports.iter().all(|port| find(port).is_none()) {
        return Ok((0..ports.len()).collect());
    }
    let missing =
        |port: &Port| Error::new(format!("only one of the two models has '{}'", port.name));
    ports.iter().map(|port| find(port).ok_or_else(|| missing(port))).collect()
}
