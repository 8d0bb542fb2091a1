//! Running models on the interpreter.

pub(crate) mod arrays;
pub(crate) mod comparison;
mod distance;
pub(crate) mod layers;
mod remedy;
mod seeded;
mod stand_in;
mod verify;

pub use comparison::OutputError;
pub use verify::{LayerError, Verification, VerifyOptions, verify};

use crate::convert::{self, Depth};
use crate::{ConvertOptions, Error, Signature, job};
use arrays::Arrays;
use std::path::Path;
use tfmill_interp::{Interpreter, Observer};
use tfmill_ir::{Ir, Op, Tensor};

/// Runs a signature of `model` on the arrays in the `.npz` file `input`, and writes its outputs to
/// the `.npz` file `output`. Without a key, it is the only signature, or `serving_default`.
///
/// Quantized outputs are written as the integers that the model gives if its quantized inputs were
/// given as integers, and else as real numbers.
pub fn run(
    model: impl AsRef<Path>,
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    signature: Option<&str>,
) -> Result<(), Error> {
    let (model, input, output) = (model.as_ref(), input.as_ref(), output.as_ref());
    job::contain("running the model", || run_files(model, input, output, signature))
}

fn run_files(
    model: &Path,
    input: &Path,
    output: &Path,
    signature: Option<&str>,
) -> Result<(), Error> {
    crate::output::spare(model.is_file().then_some(model), output)?;
    let arrays = Arrays::read(input)?;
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
            stored().unwrap_or(real)
        };
        let names = signature.outputs.into_iter().map(|port| port.name);
        Ok::<Vec<_>, Error>(names.zip(outputs.into_iter().zip(output_types).map(encode)).collect())
    };
    // Some ops, such as those that read a vocabulary, only convert along with the rest.
    let outputs =
        attempt(Depth::Imported).or_else(|error| attempt(Depth::Converted).map_err(|_| error))?;
    crate::write_file(output, &tfmill_npz::write(&outputs).map_err(Error::new)?)
}

/// A model with its interpreter.
struct Runnable {
    ir: Ir,
    signatures: Vec<(Signature, Op)>,
    interpreter: Interpreter,
}

impl Runnable {
    fn load(path: &Path, options: &ConvertOptions, depth: Depth) -> Result<Runnable, Error> {
        let ir = convert::load(path, options, depth)?.ir;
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
