//! The doors by which models come in: one [`Frontend`] for each format.
//!
//! Past its door a model is a module, and the rest of tfmill asks the door what else it must know.

mod keras;
mod mistakes;
mod mlir;
mod onnx;
mod tensorflow;
mod tflite;

pub(crate) use mlir::MLIR;
pub(crate) use tensorflow::GRAPHDEF;
pub(crate) use tflite::TFLITE;

use crate::{Error, Format, ModelSource, Module};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use tfmill_input::{Input, Selection};
use tfmill_rewrite::Pipeline;

/// In the order of detection. Protobuf has no signature, so its formats come last.
pub(crate) static FRONTENDS: &[&Frontend] = &[
    &TFLITE,
    &keras::KERAS,
    &mlir::STABLEHLO,
    &MLIR,
    &onnx::ONNX,
    &tensorflow::SAVED_MODEL,
    &GRAPHDEF,
];

pub(crate) struct Frontend {
    /// As [`crate::Inspection::format`] gives it.
    pub name: &'static str,
    /// As a report's heading gives it.
    pub title: &'static str,
    /// What a sentence calls such a file.
    pub noun: &'static str,
    pub detects: fn(&[u8]) -> bool,
    /// The flags of a selection that it heeds. The others are refused.
    pub takes: &'static [Flag],
    pub read: fn(&Input, &Selection) -> Result<Model, Error>,
    /// From what `read` gives to plain functions, with constants for the weights.
    pub passes: fn(&Input) -> Pipeline,
    /// The model's other files, and the folders of such.
    pub companions: fn(&Input) -> Vec<PathBuf>,
    /// The formats in which a result may take this file's place.
    pub replaced_by: &'static [Format],
    /// Whether it gives LiteRT's own ops, which need no lowering.
    pub is_lowered: bool,
    /// Whether its inputs and outputs can only be those that the file names.
    pub has_signatures: bool,
    /// Whether its quantization asks for integer kernels, and does not just imitate them.
    pub states_grids: bool,
    /// Whether a float64 constant spreads its type unasked, as it does in PyTorch.
    pub strays_into_float64: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flag {
    Signature,
    Tags,
    Inputs,
    Outputs,
    InputShape,
    ChannelsLast,
}

/// What most formats have in common, for a door to start from.
const PLAIN: Frontend = Frontend {
    name: "",
    title: "",
    noun: "",
    detects: |_| false,
    takes: &[],
    read: |_, _| Err(Error::new("this format has no reader")),
    passes: |_| Pipeline::default(),
    companions: |_| Vec::new(),
    replaced_by: &[],
    is_lowered: false,
    has_signatures: true,
    states_grids: false,
    strays_into_float64: false,
};

/// Finds damage in the weights, which reading has only mapped.
type Check = Box<dyn Fn() -> Result<(), Error> + Sync>;

/// A model as its front end has read it.
pub(crate) struct Model {
    pub module: Module,
    /// Choices that were made for the user, who should hear of them.
    pub notes: Vec<String>,
    pub pending: Pending,
}

impl From<Module> for Model {
    fn from(module: Module) -> Model {
        Model { module, notes: Vec::new(), pending: Pending::default() }
    }
}

/// A check that must pass before a result takes its place.
#[derive(Default)]
pub(crate) struct Pending {
    check: Option<Check>,
    /// Locked while the check runs.
    verdict: Mutex<Option<Result<(), Error>>>,
}

impl Pending {
    pub fn new(check: Check) -> Pending {
        Pending { check: Some(check), ..Pending::default() }
    }

    /// Checks while `work` runs. Damage is reported first, as it may be why the work failed.
    pub fn beside<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let Some(check) = &self.check else { return work() };
        let outcome = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                // A thread of the pool must not wait here: the check may need it.
                if let Ok(mut verdict) = self.verdict.try_lock() {
                    verdict.get_or_insert_with(check);
                }
            });
            work()
        });
        self.verdict().and(outcome)
    }

    /// Waits for the check, or makes it if nothing else has begun to.
    pub fn verdict(&self) -> Result<(), Error> {
        let Some(check) = &self.check else { return Ok(()) };
        let mut verdict = self.verdict.lock().unwrap_or_else(PoisonError::into_inner);
        verdict.get_or_insert_with(check).clone()
    }
}

/// A model's main file, and the door that it belongs to.
pub(crate) struct Source {
    pub input: Input,
    pub frontend: &'static Frontend,
}

impl Source {
    pub fn open(model: &ModelSource) -> Result<Source, Error> {
        let input = model.main_file()?;
        let unknown = |why| Error::new(format!("{}: {why}", input.path.display()));
        Ok(Source { frontend: detect(&input.content).map_err(unknown)?, input })
    }

    pub fn read(&self, selection: &Selection) -> Result<Model, Error> {
        let given = [
            (Flag::Signature, "--signature", selection.signatures.len()),
            (Flag::Tags, "--tags", selection.tags.len()),
            (Flag::Inputs, "--inputs", selection.inputs.len()),
            (Flag::Outputs, "--outputs", selection.outputs.len()),
            (Flag::InputShape, "--input-shape", selection.input_shapes.len()),
            (Flag::ChannelsLast, "--channels-last", selection.channels_last.iter().len()),
        ];
        for (flag, spelling, count) in given {
            if count > 0 && !self.frontend.takes.contains(&flag) {
                return Err(self.refusal(spelling));
            }
        }
        selection.check_for_repeats().map_err(Error::new)?;
        (self.frontend.read)(&self.input, selection)
    }

    /// The error for a flag that means nothing for this format.
    pub fn refusal(&self, flag: &str) -> Error {
        let (file, noun) = (self.input.path.display(), self.frontend.noun);
        Error::new(format!("{file} is {noun}, to which {flag} does not apply"))
    }

    pub fn passes(&self) -> Pipeline {
        (self.frontend.passes)(&self.input)
    }

    /// The main file, and then the model's other files and folders.
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.input.is_in_memory() {
            return Vec::new();
        }
        [vec![self.input.path.clone()], (self.frontend.companions)(&self.input)].concat()
    }
}

/// The error says what the file is instead, where that is known.
pub(crate) fn detect(content: &[u8]) -> Result<&'static Frontend, String> {
    recognize(content)?.ok_or_else(|| {
        let nouns: Vec<_> = FRONTENDS.iter().rev().map(|frontend| frontend.noun).collect();
        format!("it is not {}", nouns.join(", nor "))
    })
}

fn recognize(content: &[u8]) -> Result<Option<&'static Frontend>, String> {
    tfmill_input::text::check_download(content)?;
    match FRONTENDS.iter().find(|frontend| (frontend.detects)(content)) {
        Some(frontend) => Ok(Some(frontend)),
        None => mistakes::identify(content).map_or(Ok(None), |what| Err(what.into())),
    }
}

/// What a file is, when it could not be read as `wanted`. `None` if it may be that, damaged.
pub(crate) fn mistaken_for(content: &[u8], wanted: Option<&Frontend>) -> Option<String> {
    match recognize(content) {
        Ok(found) => {
            let other = found.filter(|found| wanted.is_none_or(|it| it.name != found.name))?;
            Some(format!("it looks like {}", other.noun))
        }
        Err(what) => Some(what),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_by_content() {
        let cases: [(&[u8], &str); 9] = [
            (b"\x08\x08\x12\x01p\x3a\x00", "onnx"),
            (b"\x0a\x06\x0a\x01a\x12\x01B", "graphdef"),
            (b"\x08\x01\x12\x00", "saved_model"),
            (b"\xef\xbb\xbf# note\r\nnode{", "graphdef"),
            (b"meta_graphs {", "saved_model"),
            (b"#loc = loc(unknown)\nmodule {}", "mlir"),
            (b"ML\xefR\x0d\0", "stablehlo"),
            (b"\x18\0\0\0TFL3", "tflite"),
            (b"\x89HDF\r\n", "keras"),
        ];
        for (content, name) in cases {
            assert_eq!(detect(content).map(|it| it.name), Ok(name));
        }
    }

    #[test]
    fn foreign_files_are_named() {
        let cases: [(&[u8], &str); 6] = [
            (b"", "empty"),
            (b"\n\n<!DOCTYPE html>", "HTML"),
            (b"version https://git-lfs.github.com/spec/v1", "LFS"),
            (b"PK\x03\x04\0\0archive/data.pkl", "torch.onnx.export"),
            (b"PK\x03\x04", "zip archive"),
            (b"\x07\x07", "it is not a GraphDef, nor a SavedModel"),
        ];
        for (content, words) in cases {
            assert!(detect(content).err().unwrap().contains(words), "{words}");
        }
    }
}
