//! Comparing a converted model with its original.

use super::arrays::{Arrays, is_same_name};
use super::distance::{Distance, distance};
use super::layers::Trace;
use super::{Runnable, seeded};
use crate::convert::Stage;
use crate::{ConvertOptions, Error, Port, Signature, job};
use std::path::{Path, PathBuf};
use tfmill_formats::Format;
use tfmill_ir::{Ir, Op, Tensor, Type};

const FLOAT_TOLERANCE: f64 = 1e-4;
const QUANTIZED_TOLERANCE: f64 = 0.25;
const MOST_LAYERS: usize = 5;

/// The choices of [`verify`]. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// An `.npz` file with an array for each input. Without one, inputs are seeded.
    pub input: Option<PathBuf>,
    /// The error to allow; by default 1e-4 for a float model and 0.25 for a quantized one.
    pub tolerance: Option<f64>,
}

/// What [`verify`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// Whether every output is within the tolerance.
    pub passed: bool,
    /// Whether the converted model is quantized, so that its `rms` errors count and not `max`.
    pub quantized: bool,
    /// The error that was allowed.
    pub tolerance: f64,
    /// The error of each output.
    pub outputs: Vec<OutputError>,
    /// The layers that add the most error, worst first.
    pub layers: Vec<LayerError>,
    /// What limits the comparison, in words.
    pub notes: Vec<String>,
}

/// How far an output is off. Integers and strings differ by their share of misses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputError {
    /// The key of its signature.
    pub signature: String,
    /// Its name there.
    pub name: String,
    /// The largest error over the largest expected magnitude.
    pub max: f64,
    /// The root mean square of the error over that of the expected values.
    pub rms: f64,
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
    original: impl AsRef<Path>,
    converted: impl AsRef<Path>,
    options: &VerifyOptions,
) -> Result<Verification, Error> {
    let (original, converted) = (original.as_ref(), converted.as_ref());
    job::contain("comparing the models", || verify_files(original, converted, options))
}

fn verify_files(
    original: &Path,
    converted: &Path,
    options: &VerifyOptions,
) -> Result<Verification, Error> {
    let arrays = options.input.as_deref().map(Arrays::read).transpose()?;
    let attempt = |stage| {
        let mut converted = Runnable::load(converted, &ConvertOptions::default(), Stage::Imported)?;
        let mut original = Runnable::load(original, &cut_like(original, &converted)?, stage)?;
        compare(&mut original, &mut converted, arrays.as_ref(), options.tolerance)
    };
    attempt(Stage::Imported).or_else(|error| {
        let mut found = attempt(Stage::Converted).map_err(|_| error.clone())?;
        let why = error.diagnostics().first().map(|it| it.message.as_str()).unwrap_or_default();
        found.notes.push(format!("the original ran only after conversion to float, so a wrong rewrite would not show: {why}"));
        Ok(found)
    })
}

/// A GraphDef has no signature, so it is cut where the converted model was.
fn cut_like(original: &Path, converted: &Runnable) -> Result<ConvertOptions, Error> {
    let format = tfmill_tf_io::Source::open(original).map_err(Error::new)?.format;
    let mut options = ConvertOptions::default();
    if let (Format::GraphDef(_), [(signature, _)]) = (format, &converted.signatures[..]) {
        let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect();
        (options.inputs, options.outputs) = (names(&signature.inputs), names(&signature.outputs));
    }
    Ok(options)
}

fn compare(
    original: &mut Runnable,
    converted: &mut Runnable,
    arrays: Option<&Arrays>,
    tolerance: Option<f64>,
) -> Result<Verification, Error> {
    let quantized = is_quantized(&converted.ir);
    let tolerance =
        tolerance.unwrap_or(if quantized { QUANTIZED_TOLERANCE } else { FLOAT_TOLERANCE });
    let mut found = Verification { quantized, tolerance, ..Verification::default() };
    let is_fed = |(signature, function): &(Signature, Op)| {
        let types = converted.ir.signature(*function).0;
        arrays.is_none_or(|arrays| !types.is_empty() && arrays.inputs(signature, types).is_ok())
    };
    let (mut chosen, mut left_out): (Vec<_>, Vec<_>) =
        converted.signatures.iter().cloned().partition(is_fed);
    if chosen.is_empty() {
        // Running it will say what is wrong with the arrays.
        chosen.push(Signature::choose(&left_out, None)?.clone());
        left_out.clear();
    }
    found.notes.extend(
        left_out.iter().map(|(it, _)| format!("{} was not run: its inputs were not given", it.key)),
    );
    for (signature, function) in chosen {
        let inputs = match arrays {
            Some(arrays) => arrays.inputs(&signature, converted.ir.signature(function).0)?,
            None => seeded::inputs(&converted.ir, &signature, function)?,
        };
        compare_signature(original, converted, (&signature, function), &inputs, &mut found)?;
    }
    let converted_alone = Vec::from_iter(original.interpreter.stood_in_for.iter().copied());
    found.notes.extend((!converted_alone.is_empty()).then(|| {
        let ops = converted_alone.join(", ");
        format!("{ops} ran as converted, so a wrong rewrite of these ops would not show")
    }));
    found.layers.sort_by(|a, b| b.added.total_cmp(&a.added));
    found.layers.truncate(MOST_LAYERS);
    found.passed =
        found.outputs.iter().all(|it| (if quantized { it.rms } else { it.max }) <= tolerance);
    Ok(found)
}

fn compare_signature(
    original: &mut Runnable,
    converted: &mut Runnable,
    (signature, function): (&Signature, Op),
    inputs: &[Tensor],
    found: &mut Verification,
) -> Result<(), Error> {
    let known = original.signatures.iter().any(|(it, _)| it.key == signature.key);
    let key = Some(signature.key.as_str()).filter(|_| known || converted.signatures.len() > 1);
    let (model, twin) = Signature::choose(&original.signatures, key)?.clone();
    let given =
        counterparts(&model.inputs, &signature.inputs)?.into_iter().map(|at| inputs[at].clone());
    let mut trace = Trace::default();
    let fail = |fault| Error::of(vec![fault]);
    let observe = &mut |value, tensor: &Tensor| trace.expect(&original.ir, value, tensor);
    let expected =
        original.interpreter.run(twin, &given.collect::<Vec<_>>(), observe).map_err(fail)?;
    let observe = &mut |value, tensor: &Tensor| trace.compare(&converted.ir, value, tensor);
    let outputs = converted.interpreter.run(function, inputs, observe).map_err(fail)?;
    converted.interpreter.reset_lstms();
    let places = counterparts(&signature.outputs, &model.outputs)?;
    for (index, (port, at)) in signature.outputs.iter().zip(places).enumerate() {
        let Distance { max, rms } = distance(&outputs[index], &expected[at]);
        trace.set_error(converted.ir.returned(function)[index], rms);
        found.outputs.push(OutputError {
            signature: signature.key.clone(),
            name: port.name.clone(),
            max,
            rms,
        });
    }
    found.layers.extend(trace.culprits(&converted.ir));
    Ok(())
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

fn is_quantized(ir: &Ir) -> bool {
    let is_coarse =
        |op: Op| ir.is(op, "tfl.dequantize") || ir.result_type(op).and_then(Type::quant).is_some();
    ir.descendants(ir.module()).into_iter().any(is_coarse)
}
