//! LiteRT's own files.

use super::{Frontend, PLAIN};
use crate::Format;
use tfmill_tflite_io::ImportOptions;

pub static TFLITE: Frontend = Frontend {
    name: "tflite",
    title: "LiteRT",
    noun: "a .tflite file",
    detects: |content| content.get(4..8) == Some(b"TFL3"),
    read: |input, _| {
        let module = crate::tflite::import(input.content.clone(), &ImportOptions::default());
        Ok(module.map_err(|error| error.in_file(&input.path))?.into())
    },
    replaced_by: &[Format::Tflite],
    is_lowered: true,
    ..PLAIN
};
