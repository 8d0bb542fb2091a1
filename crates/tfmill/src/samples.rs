//! The samples that a conversion is calibrated and checked with.

mod spool;

pub use spool::SampleSpool;

use crate::execute::inputs::Inputs;
use crate::{Arrays, Error};
use std::path::PathBuf;

/// Typical inputs, on which the result is checked and the ranges of activations are learned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Samples {
    /// An `.npz` file with an array for each input, whose first axis counts the samples. It is
    /// empty if the arrays are in memory.
    pub file: PathBuf,
    /// The signature that they are for; `None` means each whose inputs they hold.
    pub signature: Option<String>,
    arrays: Option<Arrays>,
}

impl Samples {
    /// The samples in a file, for each signature whose inputs it holds.
    pub fn new(file: impl Into<PathBuf>) -> Samples {
        Samples { file: file.into(), signature: None, arrays: None }
    }

    /// An array for each input, whose first axis counts the samples. For samples that come one at
    /// a time there is [`SampleSpool`].
    pub fn from_arrays(arrays: Arrays) -> Samples {
        Samples { file: PathBuf::new(), signature: None, arrays: Some(arrays) }
    }

    /// `label` is what messages call arrays that are in no file.
    pub(crate) fn open(&self, label: &str) -> Result<Inputs, Error> {
        match &self.arrays {
            Some(arrays) => Ok(Inputs::new(label, arrays.clone())),
            None => Inputs::read(&self.file),
        }
    }

    /// As a value of `--calibration`. The user must save arrays that are in no file.
    pub(crate) fn as_argument(&self) -> String {
        match self.arrays {
            Some(_) => "SAMPLES.npz".into(),
            None => self.file.to_string_lossy().into(),
        }
    }
}
