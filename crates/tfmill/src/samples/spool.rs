//! Collecting samples that come one at a time, in little memory.
//!
//! Each run of samples with equal names, types and shapes becomes one stack, however long it is, so
//! that it calibrates as the same samples in an `.npz` file do. The bytes of each input gather in a
//! buffer, and when the run ends they move to one that all stacks share. A buffer that grows large
//! turns into a temporary file, which has no name and so cannot be left behind.

use super::Samples;
use crate::{Array, Arrays, Error};
use std::io::{self, Seek, Write};
use std::ops::Range;
use tempfile::{SpooledData, SpooledTempFile};
use tfmill_ir::{Bytes, DType, Scalar, Tensor};

/// The most that one buffer holds in memory.
const BUFFER_BYTES: usize = 16 << 20;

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
pub struct SampleSpool {
    stacks: Vec<Stack>,
    /// For each column of the last stack, its bytes so far.
    open: Vec<SpooledTempFile>,
    closed: SpooledTempFile,
}

struct Stack {
    signature: Option<String>,
    count: usize,
    columns: Vec<Column>,
}

/// One input of all the samples of a stack.
struct Column {
    name: String,
    dtype: DType,
    sample_shape: Vec<usize>,
    /// Strings have no fixed size, and stay in memory.
    strings: Vec<Scalar>,
    /// Where its numbers lie in the shared buffer.
    place: Range<usize>,
}

impl Default for SampleSpool {
    fn default() -> SampleSpool {
        SampleSpool {
            stacks: Vec::new(),
            open: Vec::new(),
            closed: SpooledTempFile::new(BUFFER_BYTES),
        }
    }
}

impl SampleSpool {
    /// Adds the inputs of one run of `signature`, or with `None` of each signature that they fit.
    pub fn push(&mut self, signature: Option<&str>, sample: Arrays) -> Result<(), Error> {
        if !self.stacks.last().is_some_and(|stack| stack.takes(signature, &sample)) {
            self.close().map_err(no_room)?;
            self.stacks.push(Stack::new(signature, &sample));
            self.open = sample.iter().map(|_| SpooledTempFile::new(BUFFER_BYTES)).collect();
        }
        let Some(stack) = self.stacks.last_mut() else { return Ok(()) };
        stack.count += 1;
        for (column, buffer) in stack.columns.iter_mut().zip(&mut self.open) {
            match sample.get(&column.name) {
                Some(Array(it)) if it.dtype() == DType::String => column.strings.extend(it.iter()),
                Some(Array(it)) => buffer.write_all(&it.bytes()).map_err(no_room)?,
                None => {}
            }
        }
        Ok(())
    }

    /// The samples in the order in which they came, for [`crate::ConvertOptions::calibration`].
    pub fn finish(mut self) -> Result<Vec<Samples>, Error> {
        self.close().map_err(no_room)?;
        let content = match self.closed.into_inner() {
            SpooledData::InMemory(cursor) => cursor.into_inner().into(),
            SpooledData::OnDisk(mut file) => {
                file.rewind().and_then(|()| tfmill_tensor::map_open_file(file)).map_err(no_room)?
            }
        };
        let samples = |Stack { signature, count, columns }| {
            let arrays = columns.into_iter().map(|it: Column| it.into_array(count, &content));
            Ok(Samples { signature, ..Samples::from_arrays(arrays.collect::<Result<_, Error>>()?) })
        };
        self.stacks.into_iter().map(samples).collect()
    }

    fn close(&mut self) -> io::Result<()> {
        let columns = self.stacks.last_mut().into_iter().flat_map(|stack| &mut stack.columns);
        for (column, mut buffer) in columns.zip(self.open.drain(..)) {
            let start = self.closed.stream_position()? as usize;
            buffer.rewind()?;
            column.place = start..start + io::copy(&mut buffer, &mut self.closed)? as usize;
        }
        Ok(())
    }
}

impl Stack {
    fn new(signature: Option<&str>, first: &Arrays) -> Stack {
        let column = |(name, Array(it)): (&str, &Array)| Column {
            name: name.into(),
            dtype: it.dtype(),
            sample_shape: it.shape().into(),
            strings: Vec::new(),
            place: 0..0,
        };
        Stack {
            signature: signature.map(String::from),
            count: 0,
            columns: first.iter().map(column).collect(),
        }
    }

    fn takes(&self, signature: Option<&str>, sample: &Arrays) -> bool {
        let is_given = |it: &Column| {
            let fits = |Array(array): &Array| {
                array.shape() == it.sample_shape && array.dtype() == it.dtype
            };
            sample.get(&it.name).is_some_and(fits)
        };
        self.signature.as_deref() == signature
            && self.columns.len() == sample.iter().len()
            && self.columns.iter().all(is_given)
    }
}

impl Column {
    fn into_array(self, count: usize, content: &Bytes) -> Result<(String, Array), Error> {
        let shape = [&[count], &self.sample_shape[..]].concat();
        let tensor = match self.dtype {
            DType::String => Tensor::from_scalars(self.dtype, &shape, &self.strings),
            _ => Tensor::from_bytes(self.dtype, &shape, content.slice(self.place)),
        };
        Ok((self.name, Array(tensor.map_err(Error::new)?)))
    }
}

fn no_room(cause: io::Error) -> Error {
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
    fn runs_of_one_kind_are_stacked_and_what_passes_a_buffer_is_spilled() {
        let mut spool = SampleSpool::default();
        let large = BUFFER_BYTES + 1;
        for (key, value, len) in [(None, 1, 2), (None, 2, 2), (Some("f"), 3, 2), (None, 4, large)] {
            spool.push(key, sample(value, len)).unwrap();
        }
        spool.push(None, sample(5, 1)).unwrap();
        assert!(spool.closed.is_rolled());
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
