//! `.keras` and `.h5` files.

use super::{Flag, Frontend, Model, PLAIN, Pending};
use crate::{Error, Module, registry};
use tfmill_input::{Input, Selection};
use tfmill_ir::Ir;
use tfmill_keras_files::Saved;

pub static KERAS: Frontend = Frontend {
    name: "keras",
    title: "Keras",
    noun: "a Keras file",
    detects: tfmill_keras_files::detect,
    takes: &[Flag::Signature, Flag::Inputs, Flag::Outputs, Flag::InputShape],
    read,
    ..PLAIN
};

fn read(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let path = input.path.clone();
    let failed = move |why: String| Error::new(format!("{}: {why}", path.display()));
    let Saved { version, model, checksum } =
        tfmill_keras_files::read(&input.content).map_err(&failed)?;
    let mut ir = Ir::new(registry::DIALECTS);
    let imported = tfmill_keras_io::import(&mut ir, model, version, selection).map_err(&failed);
    let verify = move || checksum.iter().try_for_each(|it| it.verify()).map_err(&failed);
    // Damage is reported first, as it may be why a layer's weights do not fit.
    let notes = imported.map_err(|error| verify().err().unwrap_or(error))?;
    let module = Module::verified(ir).map_err(|error| error.in_file(&input.path))?;
    Ok(Model { module, notes, pending: Pending::new(Box::new(verify)) })
}
