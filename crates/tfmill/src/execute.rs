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
use crate::{Array, Arrays, ConvertOptions, Error, ModelSource, Signature, job};
use inputs::Inputs;
use std::path::Path;
use tfmill_interp::{Interpreter, Observer};
use tfmill_ir::{Ir, Op, Tensor};

/// What messages call the arrays of a run that are in no file.
const UNFILED_INPUT: &str = "the input";

/// Runs a signature of `model` on the arrays in the `.npz` file `input`, and writes its outputs to
/// the `.npz` file `output`. Without a key, it is the only signature, or `serving_default`.
///
/// Quantized outputs are written as the integers that the model gives if its quantized inputs were
/// given as integers, and else as real numbers.
pub fn run(
    model: impl Into<ModelSource>,
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    signature: Option<&str>,
) -> Result<(), Error> {
    let (model, output) = (model.into(), output.as_ref());
    job::contain("running the model", || {
        crate::output::spare(model.path().filter(|it| it.is_file()), output)?;
        outputs(&model, &Inputs::read(input.as_ref())?, signature)?.write(output)
    })
}

/// As [`run`], on arrays in memory.
///
/// ```no_run
/// use tfmill::Array;
///
/// let inputs = [("x", Array::new(&[1, 2], vec![0.5f32, 2.0])?)].into_iter().collect();
/// for (name, array) in tfmill::run_arrays("model.tflite", &inputs, None)?.iter() {
///     println!("{name}: {:?}", array.to_vec::<f32>());
/// }
/// # Ok::<(), tfmill::Error>(())
/// ```
pub fn run_arrays(
    model: impl Into<ModelSource>,
    inputs: &Arrays,
    signature: Option<&str>,
) -> Result<Arrays, Error> {
    let inputs = Inputs::new(UNFILED_INPUT, inputs.clone());
    job::contain("running the model", || outputs(&model.into(), &inputs, signature))
}

fn outputs(model: &ModelSource, arrays: &Inputs, signature: Option<&str>) -> Result<Arrays, Error> {
    let attempt = |depth| {
        let mut model = Runnable::load(model, &ConvertOptions::default(), depth)?;
        let (signature, function) = Signature::choose(&model.signatures, signature)?.clone();
        let (input_types, output_types) = model.ir.signature(function);
        let outputs =
            model.run(function, &arrays.inputs(&signature, input_types)?, &mut |_, _| {})?;
        let as_stored = arrays.holds_stored_integers(&signature, input_types);
        let encode = |(real, ty): (Tensor, &tfmill_ir::Type)| {
            let stored =
                || ty.quant().filter(|_| as_stored)?.quantize(&real)?.cast(ty.dtype()?).ok();
            Array(stored().unwrap_or(real))
        };
        let names = signature.outputs.into_iter().map(|port| port.name);
        Ok::<Arrays, Error>(names.zip(outputs.into_iter().zip(output_types).map(encode)).collect())
    };
    // Some ops, such as those that read a vocabulary, only convert along with the rest.
    attempt(Depth::Imported).or_else(|error| attempt(Depth::Converted).map_err(|_| error))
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

    fn run(
        &mut self,
        function: Op,
        inputs: &[Tensor],
        observe: Observer,
    ) -> Result<Vec<Tensor>, Error> {
        self.interpreter.run(function, inputs, observe).map_err(|fault| Error::of(vec![fault]))
    }
}
