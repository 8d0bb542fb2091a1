//! ONNX models, and with them PyTorch's.

use super::{Flag, Frontend, Model, PLAIN};
use crate::{Error, Module, registry};
use tfmill_input::{Input, Selection};
use tfmill_ir::Ir;

pub static ONNX: Frontend = Frontend {
    name: "onnx",
    title: "ONNX",
    noun: "an ONNX model",
    detects: tfmill_onnx_files::detect,
    takes: &[Flag::Inputs, Flag::Outputs, Flag::InputShape, Flag::ChannelsLast],
    read: |input, selection| read(input, selection).map_err(|error| error.in_file(&input.path)),
    companions: |input| tfmill_onnx_files::read(input).map(|it| it.files).unwrap_or_default(),
    has_signatures: false,
    states_grids: true,
    strays_into_float64: true,
    ..PLAIN
};

fn read(input: &Input, selection: &Selection) -> Result<Model, Error> {
    let mut ir = Ir::new(registry::DIALECTS);
    let model = tfmill_onnx_files::read(input).map_err(Error::new)?;
    let notes = tfmill_onnx_io::import(&mut ir, model, selection).map_err(Error::new)?;
    Ok(Model { notes, ..Module::verified(ir)?.into() })
}
