//! The samples that a conversion is calibrated and checked with.

mod pictures;
mod spool;

pub(crate) use pictures::Pictures;
pub use spool::SampleSpool;

use crate::execute::inputs::Inputs;
use crate::{Arrays, Error, Normalization};
use std::path::{Path, PathBuf};

/// Inputs to run a model on, or to calibrate and check a conversion with. A path turns into them,
/// and so do [`Arrays`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Samples {
    /// An `.npz` file with an array for each input, whose first axis counts the samples. For a
    /// model with one input it may be an `.npy` file, or a folder of PNG and JPEG pictures. It is
    /// empty if the arrays are in memory.
    pub file: PathBuf,
    /// The signature that they are for; `None` means each whose inputs they hold.
    pub signature: Option<String>,
    /// How pictures become inputs. By default as the conversion or the model's metadata says.
    pub normalize: Option<Normalization>,
    arrays: Option<Arrays>,
}

impl<P: AsRef<Path>> From<P> for Samples {
    fn from(path: P) -> Samples {
        Samples::new(path.as_ref())
    }
}

impl From<Arrays> for Samples {
    fn from(arrays: Arrays) -> Samples {
        Samples::from_arrays(arrays)
    }
}

impl Samples {
    /// The samples in a file or a folder, for each signature whose inputs it holds.
    pub fn new(file: impl Into<PathBuf>) -> Samples {
        Samples { file: file.into(), signature: None, normalize: None, arrays: None }
    }

    /// An array for each input, whose first axis counts the samples. For samples that come one at
    /// a time there is [`SampleSpool`].
    pub fn from_arrays(arrays: Arrays) -> Samples {
        Samples { arrays: Some(arrays), ..Samples::new("") }
    }

    pub(crate) fn are_pictures(&self) -> bool {
        self.file.is_dir() || tfmill_pictures::has_picture_ending(&self.file)
    }

    /// With this normalization for pictures that have none of their own.
    pub(crate) fn or_normalized(mut self, default: Option<&Normalization>) -> Samples {
        if self.are_pictures() && self.normalize.is_none() {
            self.normalize = default.cloned();
        }
        self
    }

    /// `label` is what messages call arrays that are in no file.
    pub(crate) fn open(&self, label: &str) -> Result<Inputs, Error> {
        let name = self.file.display().to_string();
        if self.are_pictures() {
            let files = tfmill_pictures::list(&self.file).map_err(Error::new)?;
            return Ok(Inputs::of_pictures(
                &name,
                Pictures { files, normalization: self.normalize.clone() },
            ));
        }
        let inputs = match &self.arrays {
            Some(arrays) => Inputs::new(label, arrays.clone()),
            None => Inputs::new(&name, Arrays::read(&self.file)?),
        };
        match self.normalize {
            Some(_) => {
                Err(Error::new("--normalize applies to pictures; arrays are taken as they are"))
            }
            None => Ok(inputs),
        }
    }

    /// The flags that calibrate with them. The user must save arrays that are in no file.
    pub(crate) fn as_flags(&self) -> Vec<String> {
        let file = match self.arrays {
            Some(_) => "SAMPLES.npz".into(),
            None => self.file.to_string_lossy().into(),
        };
        let normalize = self.normalize.iter().map(|it| format!("--normalize={it}"));
        ["--calibration".into(), file].into_iter().chain(normalize).collect()
    }
}
