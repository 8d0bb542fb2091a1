//! A folder of pictures as the samples of one input.

use super::SampleSpool;
use crate::job::{self, Stage};
use crate::{Array, Arrays, Error, Normalization, Signature};
use rayon::prelude::*;
use std::path::PathBuf;
use tfmill_ir::{DType, Tensor, Type};
use tfmill_pictures::{Frame, Picture};

/// Of the pictures that cannot be read, so many are named.
const MOST_FAULTS: usize = 10;

pub struct Pictures {
    pub files: Vec<PathBuf>,
    pub normalization: Option<Normalization>,
}

impl Pictures {
    /// All of them in one array, whose first axis counts them. A size that the input leaves open is
    /// the first picture's.
    pub fn stack(&self, signature: &Signature, types: &[Type]) -> Result<Arrays, Error> {
        let ([port], &[ty]) = (&signature.inputs[..], types) else {
            let (key, count) = (&signature.key, types.len());
            return Err(Error::new(format!(
                "pictures serve a model with one input, and {key} has {count}: give an .npz file"
            )));
        };
        let fault = |why: String| Error::new(format!("the input '{}' {why}", port.name));
        let frame = ty.shape().and_then(Frame::of);
        let frame = frame.ok_or_else(|| fault(format!("is a {ty}, which takes no pictures")))?;
        let normalization = self.normalization_for(ty).map_err(fault)?;
        normalization
            .iter()
            .try_for_each(|it| it.check_channels(frame.channels))
            .map_err(Error::new)?;
        let size = match (frame.size, self.files.first()) {
            ([Some(height), Some(width)], _) => [height, width],
            (fixed, first) => {
                let own = first.map(|it| Picture::read(it)).transpose().map_err(Error::new)?;
                let own = own.map(|it| it.size()).unwrap_or_default();
                [0, 1].map(|axis| fixed[axis].unwrap_or(own[axis]))
            }
        };
        let input = |file: &PathBuf| -> Result<Tensor, String> {
            let pixels = Picture::read(file)?.pixels(size, frame.channels)?;
            let values = normalization.map_or(pixels.clone(), |it| it.apply(&pixels));
            frame.arrange(values).map_err(|cause| cause.to_string())
        };

        let (mut spool, mut faults) = (SampleSpool::default(), Vec::new());
        for files in self.files.chunks(4 * rayon::current_num_threads()) {
            job::enter(Stage::Doing("reading the pictures"))?;
            for outcome in files.par_iter().map(input).collect::<Vec<_>>() {
                match outcome {
                    Ok(it) => spool.push(None, Arrays::from_iter([(&port.name, Array(it))]))?,
                    Err(fault) => faults.push(fault.into()),
                }
            }
            if faults.len() >= MOST_FAULTS {
                break;
            }
        }
        faults.truncate(MOST_FAULTS);
        match faults.is_empty() {
            true => Ok(spool.finish()?.pop().and_then(|it| it.arrays).unwrap_or_default()),
            false => Err(Error::of(faults)),
        }
    }

    /// `None` for an input that takes pixels as they are. The error follows the input's name.
    fn normalization_for(&self, ty: Type) -> Result<Option<&Normalization>, String> {
        let takes_reals = ty.quant().is_some() || ty.dtype().is_some_and(DType::is_float);
        match &self.normalization {
            None if takes_reals => Err(
                "takes real numbers, so say how pixels from 0 to 255 become them, as in training: \
                 --normalize 0,1 leaves them, 0,255 gives 0 to 1, and 127.5,127.5 gives -1 to 1"
                    .into(),
            ),
            Some(it) if takes_reals => Ok(Some(it)),
            Some(it) if (it.mean(), it.std()) != (&[0.0], &[1.0]) => {
                Err(format!("takes pixels as {}, so --normalize does not apply", ty.element()))
            }
            _ => Ok(None),
        }
    }
}
