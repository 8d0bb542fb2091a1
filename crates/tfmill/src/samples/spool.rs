//! Collecting samples that come one at a time, in little memory.
//!
//! Each run of samples with equal names, types and shapes is stacked. Once the stacks pass a budget
//! they go to one temporary file, which has no name and so cannot be left behind, and which is
//! mapped at the end.

use super::Samples;
use crate::{Array, Arrays, Error};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use tfmill_ir::{Bytes, DType, Tensor};

/// The most that the samples which wait may take, and again the stacks that stay in memory.
const BUDGET_BYTES: usize = 32 << 20;

/// Collects any number of samples, of any shapes. Beyond a few tens of megabytes they take room in
/// the temporary folder, and not in memory.
///
/// ```
/// use tfmill::{Array, ConvertOptions, SampleSpool};
///
/// let mut spool = SampleSpool::default();
/// for level in [0.1f32, 0.5, 0.9] {
///     spool.push(None, [("x", Array::new(&[1, 4], vec![level; 4])?)].into_iter().collect())?;
/// }
/// let mut options = ConvertOptions::default();
/// options.calibration = spool.finish()?;
/// # Ok::<(), tfmill::Error>(())
/// ```
#[derive(Default)]
pub struct SampleSpool {
    /// The samples since the last stack, which are all of one kind.
    waiting: Vec<Arrays>,
    signature: Option<String>,
    stacks: Vec<Stack>,
    held_bytes: usize,
    file: Option<File>,
    file_bytes: usize,
}

struct Stack {
    signature: Option<String>,
    columns: Vec<(String, Column)>,
}

/// One input of all the samples of a stack.
enum Column {
    Held(Tensor),
    /// Where its `.npy` form lies in the file.
    Spilled(Range<usize>),
}

impl SampleSpool {
    /// Adds the inputs of one run of `signature`, or with `None` of each signature that they fit.
    pub fn push(&mut self, signature: Option<&str>, sample: Arrays) -> Result<(), Error> {
        let joins = |first: &Arrays| {
            let bytes: usize = first.iter().map(|(_, array)| array.0.byte_len()).sum();
            self.signature.as_deref() == signature
                && is_same_kind(first, &sample)
                && self.waiting.len() * bytes <= BUDGET_BYTES
        };
        if !self.waiting.first().is_some_and(joins) {
            self.stack()?;
            self.signature = signature.map(String::from);
        }
        self.waiting.push(sample);
        Ok(())
    }

    /// The samples in the order in which they came, for [`crate::ConvertOptions::calibration`].
    pub fn finish(mut self) -> Result<Vec<Samples>, Error> {
        self.stack()?;
        let mapped = self.file.map(tfmill_tensor::map_open_file).transpose().map_err(no_room)?;
        let mapped = mapped.unwrap_or_default();
        let samples = |Stack { signature, columns }| {
            let arrays = columns.into_iter().map(|(name, it)| Ok((name, it.into_array(&mapped)?)));
            Ok(Samples { signature, ..Samples::from_arrays(arrays.collect::<Result<_, Error>>()?) })
        };
        self.stacks.into_iter().map(samples).collect()
    }

    fn stack(&mut self) -> Result<(), Error> {
        let samples = std::mem::take(&mut self.waiting);
        let Some(first) = samples.first() else { return Ok(()) };
        let mut columns = Vec::new();
        for (name, _) in first.iter() {
            let parts: Vec<_> =
                samples.iter().filter_map(|it| Some(it.get(name)?.0.clone())).collect();
            let stacked = tfmill_kernels::movement::pack(&parts, 0).map_err(Error::new)?;
            columns.push((name.into(), self.keep(stacked)?));
        }
        self.stacks.push(Stack { signature: self.signature.clone(), columns });
        Ok(())
    }

    fn keep(&mut self, column: Tensor) -> Result<Column, Error> {
        // In `.npy` form a string would lose the zero bytes at its end.
        if self.held_bytes + column.byte_len() <= BUDGET_BYTES || column.dtype() == DType::String {
            self.held_bytes += column.byte_len();
            return Ok(Column::Held(column.evaluated()));
        }
        let (start, content) = (self.file_bytes, Array(column).to_npy()?);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().map_err(no_room)?),
        };
        file.write_all(&content).map_err(no_room)?;
        self.file_bytes += content.len();
        Ok(Column::Spilled(start..self.file_bytes))
    }
}

impl Column {
    fn into_array(self, file: &Bytes) -> Result<Array, Error> {
        match self {
            Column::Held(tensor) => Ok(Array(tensor)),
            Column::Spilled(range) if range.end <= file.len() => Array::from_npy(file.slice(range)),
            Column::Spilled(_) => Err(no_room(std::io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

fn is_same_kind(a: &Arrays, b: &Arrays) -> bool {
    let is_in_b = |(name, array): (&str, &Array)| {
        b.get(name).is_some_and(|it| it.shape() == array.shape() && it.0.dtype() == array.0.dtype())
    };
    a.iter().len() == b.iter().len() && a.iter().all(is_in_b)
}

fn no_room(cause: std::io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::new(format!("cannot keep the samples in {}: {cause}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(value: u8, len: usize) -> Arrays {
        [("x", Array::new(&[len], vec![value; len]).unwrap())].into_iter().collect()
    }

    #[test]
    fn runs_of_one_kind_are_stacked_and_what_passes_the_budget_is_spilled() {
        let mut spool = SampleSpool::default();
        let large = BUDGET_BYTES + 1;
        for (key, value, len) in [(None, 1, 2), (None, 2, 2), (Some("f"), 3, 2), (None, 4, large)] {
            spool.push(key, sample(value, len)).unwrap();
        }
        spool.push(None, sample(5, 1)).unwrap();
        assert!(spool.file_bytes > large && spool.held_bytes == 6);
        let describe = |it: &Samples| {
            let x = &it.arrays.as_ref().unwrap().get("x").unwrap().0;
            (it.signature.is_some(), x.shape().to_vec(), x.get(x.len() - 1).as_i64().unwrap())
        };
        let found: Vec<_> = spool.finish().unwrap().iter().map(describe).collect();
        let stacks =
            [(false, [2, 2], 2), (true, [1, 2], 3), (false, [1, large], 4), (false, [1, 1], 5)];
        assert_eq!(found, stacks.map(|(is_keyed, shape, last)| (is_keyed, shape.to_vec(), last)));
    }
}
