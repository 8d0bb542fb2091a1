//! Running models on the interpreter.

pub(crate) mod comparison;
mod distance;
pub(crate) mod inputs;
pub(crate) mod layers;
mod remedy;
mod seeded;
pub(crate) mod stand_in;
mod verify;

pub use comparison::OutputError;
pub use verify::{LayerError, Verification, VerifyOptions, verify};

use crate::convert::{self, Depth};
use crate::{Array, Arrays, ConvertOptions, Error, ModelSource, Port, Samples, Signature, job};
use inputs::Batches;
use std::path::Path;
use tfmill_interp::Interpreter;
use tfmill_ir::{Ir, Op, Tensor, Type};
use tfmill_kernels::movement;
use tfmill_tensor::Span;

/// What messages call the arrays of a run that are in no file.
const UNFILED_INPUT: &str = "the input";

/// Runs a signature of `model` on `input`, and writes its outputs to the `.npz` file `output`.
/// Without a key, it is the only signature, or `serving_default`.
///
/// `input` holds the inputs of one run, or many samples, whose outputs are then joined along the
/// first axis. Quantized outputs are written as the integers that the model gives if its quantized
/// inputs were given as integers, and else as real numbers.
pub fn run(
    model: impl Into<ModelSource>,
    input: impl Into<Samples>,
    output: impl AsRef<Path>,
    signature: Option<&str>,
) -> Result<(), Error> {
    let (model, input, output): (ModelSource, Samples, _) =
        (model.into(), input.into(), output.as_ref());
    let files = model.path().into_iter().chain([input.file.as_path()]);
    crate::output::spare(files.filter(|it| it.is_file()), output)?;
    run_arrays(model, input, signature)?.write(output)
}

/// As [`run`], but gives the outputs.
///
/// ```no_run
/// use tfmill::{Array, Arrays};
///
/// let inputs = Arrays::from_iter([("x", Array::new(&[1, 2], vec![0.5f32, 2.0])?)]);
/// for (name, array) in tfmill::run_arrays("model.tflite", inputs, None)?.iter() {
///     println!("{name}: {:?}", array.to_vec::<f32>());
/// }
/// # Ok::<(), tfmill::Error>(())
/// ```
pub fn run_arrays(
    model: impl Into<ModelSource>,
    input: impl Into<Samples>,
    signature: Option<&str>,
) -> Result<Arrays, Error> {
    let (model, input): (ModelSource, Samples) = (model.into(), input.into());
    let key = signature.or(input.signature.as_deref());
    let attempt =
        |depth| Runnable::load(&model, &ConvertOptions::default(), depth)?.outputs(&input, key);
    // Some ops, such as those that read a vocabulary, only convert along with the rest.
    job::contain("running the model", || {
        attempt(Depth::Imported).or_else(|error| attempt(Depth::Converted).map_err(|_| error))
    })
}

/// One output of all runs: joined along its first axis if that is the batch, and else stacked.
fn joined(mut parts: Vec<Tensor>, batches: &Batches) -> Result<Tensor, Error> {
    let batch = batches.get(0)?.first().and_then(|input| input.shape().first().copied());
    let has_batch =
        parts.iter().all(|part| batch.is_some() && part.shape().first().copied() == batch);
    let whole = match (parts.len(), has_batch) {
        (1, _) => parts.swap_remove(0),
        (_, true) => movement::concat(&parts, 0).map_err(Error::new)?,
        (_, false) => movement::pack(&parts, 0).map_err(Error::new)?,
    };
    if !has_batch || batches.repeated == 0 {
        return Ok(whole);
    }
    let kept = Span::new(0, whole.shape()[0].saturating_sub(batches.repeated));
    whole.slice_axis(0, kept).map_err(Error::new)
}

/// A model with its interpreter.
struct Runnable {
    ir: Ir,
    signatures: Vec<(Signature, Op)>,
    interpreter: Interpreter,
}

impl Runnable {
    fn load(
        model: &ModelSource,
        options: &ConvertOptions,
        depth: Depth,
    ) -> Result<Runnable, Error> {
        let ir = convert::load(model, options, depth)?.ir;
        let mut interpreter = Interpreter::new(&ir, job::is_cancelled);
        interpreter.stand_in = stand_in::run;
        Ok(Runnable { signatures: Signature::with_functions(&ir), interpreter, ir })
    }

    /// Pictures are normalized as the model's metadata says, unless the user does.
    fn normalized(&self, samples: &Samples) -> Samples {
        samples.clone().or_normalized(tfmill_metadata::normalization(&self.ir).as_ref())
    }

    fn outputs(&mut self, input: &Samples, key: Option<&str>) -> Result<Arrays, Error> {
        let given = self.normalized(input).open(UNFILED_INPUT)?;
        let (signature, function) = Signature::choose(&self.signatures, key)?.clone();
        let (input_types, output_types) = self.ir.signature(function);
        let batches = given.runs(&signature, input_types)?;
        let mut outputs = vec![Vec::new(); output_types.len()];
        for index in 0..batches.count {
            job::enter(job::Stage::Doing("running the model"))?;
            let results = self.interpreter.run(function, &batches.get(index)?, &mut |_, _| {});
            let results = results.map_err(|fault| Error::of(vec![fault]))?;
            outputs.iter_mut().zip(results).for_each(|(parts, result)| parts.push(result));
            self.interpreter.reset_lstms();
        }
        let as_stored = given.holds_stored_integers(&signature, input_types);
        let array = |(port, (parts, ty)): (Port, (Vec<Tensor>, &Type))| {
            let real = joined(parts, &batches)?;
            let stored =
                || ty.quant().filter(|_| as_stored)?.quantize(&real)?.cast(ty.dtype()?).ok();
            Ok((port.name, Array(stored().unwrap_or(real))))
        };
        signature
            .outputs
            .into_iter()
            .zip(outputs.into_iter().zip(output_types))
            .map(array)
            .collect()
    }
}
