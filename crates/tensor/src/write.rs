//! Evaluating tensors straight into their place in the output.

use std::fs::File;
use std::io;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::recipe::Recipe;
use crate::tensor::SMALL;
use crate::{DType, Span, Tensor, mapping};

/// How many bytes of a transposed source are resident at a time.
const BAND_BYTES: usize = 16 << 20;
/// How many bytes that need no work are written at a time.
const COPY_BYTES: usize = 4 << 20;
/// Small tensors that lie side by side are written together, up to so many bytes.
const BATCH_BYTES: u64 = 256 << 10;
/// They may be so many bytes apart, as for alignment.
const WIDEST_GAP: u64 = 64;

/// Somewhere to write at any offset, from several threads.
pub trait Sink: Sync {
    /// Says how many bytes will come in all.
    fn reserve(&self, _size: u64) {}

    /// Whether threads that write at once only wait for each other, as they do for a file.
    fn takes_turns(&self) -> bool {
        true
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
}

impl Sink for File {
    /// With its blocks at hand ext4 writes faster, and does not wait for the disk in a rename.
    #[cfg(target_os = "linux")]
    fn reserve(&self, size: u64) {
        // If there is no room, writing tells of it.
        let _ = rustix::fs::fallocate(self, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size);
    }

    #[cfg(unix)]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self, bytes, offset)
    }

    #[cfg(windows)]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match std::os::windows::fs::FileExt::seek_write(
                self,
                &bytes[done..],
                offset + done as u64,
            )? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => done += written,
            }
        }
        Ok(())
    }
}

/// Grows with zeros, as a file does.
impl Sink for Mutex<Vec<u8>> {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut out = self.lock().unwrap_or_else(PoisonError::into_inner);
        let start = usize::try_from(offset).map_err(io::Error::other)?;
        let len = out.len().max(start + bytes.len());
        out.resize(len, 0);
        out[start..start + bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

/// Writes the [bytes](Tensor::bytes) of each tensor at its offset, on all cores, and releases the
/// mapped pages that it has read. A short gap between two of them may be filled with zeros.
pub fn write_all(sink: &dyn Sink, tensors: &[(u64, Tensor)]) -> io::Result<()> {
    let end = |(offset, tensor): &(u64, Tensor)| offset + tensor.byte_len() as u64;
    let (mut batches, mut rest) = (Vec::new(), tensors);
    while let [(start, _), ..] = rest {
        let follows = |[one, next]: &[(u64, Tensor); 2]| {
            (end(one)..=end(one) + WIDEST_GAP).contains(&next.0) && end(next) - start <= BATCH_BYTES
        };
        let (batch, later) =
            rest.split_at(1 + rest.array_windows().take_while(|it| follows(it)).count());
        batches.push(batch);
        rest = later;
    }
    batches.into_par_iter().try_for_each(|batch| match batch {
        [(offset, tensor)] => tensor.write_to(sink, *offset),
        _ => {
            let (start, mut bytes) = (batch[0].0, Vec::new());
            for (offset, tensor) in batch {
                bytes.resize((offset - start) as usize, 0);
                bytes.extend_from_slice(&tensor.bytes());
            }
            batch.iter().filter(|it| it.1.len() > SMALL).for_each(|it| it.1.release());
            sink.write_at(start, &bytes)
        }
    })
}

impl Tensor {
    /// [`write_all`] for one tensor.
    pub fn write_to(&self, sink: &dyn Sink, offset: u64) -> io::Result<()> {
        let dtype = self.dtype();
        if self.len() <= SMALL || dtype == DType::String {
            return sink.write_at(offset, &self.bytes());
        }
        let recipe = self.0.recipe.unstaged(dtype);
        if let Some(bytes) = recipe.as_bytes(dtype) {
            let fewest = if sink.takes_turns() { usize::MAX } else { 1 };
            let chunks = bytes.par_chunks(COPY_BYTES).with_min_len(fewest);
            return chunks.enumerate().try_for_each(|(index, chunk)| {
                sink.write_at(offset + (index * COPY_BYTES) as u64, chunk)?;
                mapping::release(chunk);
                Ok(())
            });
        }
        for band in bands(&recipe, dtype, self.len(), self.len() / self.shape()[0]) {
            let band = band.narrowed_first(dtype);
            band.write(dtype, sink, offset)?;
            band.recipe.release(dtype);
        }
        Ok(())
    }
}

/// Part of a tensor: `rows` runs of `width` elements, `pitch` apart from `start` on.
struct Band {
    recipe: Recipe,
    start: usize,
    rows: usize,
    width: usize,
    pitch: usize,
}

/// Cuts a large tensor so that each part reads little of its source. Every row of a transposition
/// reads all along the source, so that is cut into columns first. Others are cut after a whole
/// `row`, where the scales of rows can be cut too.
fn bands(recipe: &Recipe, dtype: DType, len: usize, row: usize) -> Vec<Band> {
    let band_len = BAND_BYTES / recipe.widest_source(dtype);
    let (pitch, width, height) = match recipe.transposed_row() {
        Some(pitch) => {
            // Narrower bands would spend their time in system calls.
            let width = (band_len / (len / pitch)).max(1024).next_multiple_of(1024).min(pitch);
            (pitch, width, (2 * band_len / width).max(1))
        }
        None => (row, row.min(band_len), (band_len / 2 / row).max(1)),
    };
    let all_rows = len / pitch;
    let band = |(row, column): (usize, usize)| {
        let (rows, width) = (height.min(all_rows - row), width.min(pitch - column));
        let spans = [Span::new(row, rows), Span::new(column, width)];
        let recipe = recipe.rearranged(&[all_rows, pitch], &|axes| axes.slice(&spans))?;
        Some(Band { recipe, start: row * pitch + column, rows, width, pitch })
    };
    let corners = (0..pitch)
        .step_by(width)
        .flat_map(|column| (0..all_rows).step_by(height).map(move |row| (row, column)));
    let whole = || vec![Band { recipe: recipe.clone(), start: 0, rows: 1, width: len, pitch: len }];
    corners.map(band).collect::<Option<_>>().unwrap_or_else(whole)
}

impl Band {
    /// Rounding a transposition to bytes is quicker the other way round: the source is read in its
    /// own order, and a quarter as much is transposed.
    fn narrowed_first(self, dtype: DType) -> Band {
        let Band { rows, width, .. } = self;
        let reordered = || {
            let is_narrowed = dtype.size() == 1 && self.recipe.widest_source(dtype) > 1;
            self.recipe.transposed_row().filter(|&row| is_narrowed && row == width)?;
            let columns = self.recipe.transposed([rows, width])?.evaluate(dtype, rows * width);
            self.recipe.release(dtype);
            Recipe::dense(columns, rows * width).transposed([width, rows])
        };
        Band { recipe: reordered().unwrap_or(self.recipe), ..self }
    }

    fn write(&self, dtype: DType, sink: &dyn Sink, offset: u64) -> io::Result<()> {
        let (len, size) = (self.rows * self.width, dtype.size());
        // Narrow elements would make for short writes, each of which costs much the same.
        let tile = self.recipe.tile_len() * (4 / size).max(1);
        (0..len.div_ceil(tile)).into_par_iter().try_for_each_init(Vec::new, |buffer, index| {
            let mut at = index * tile;
            buffer.resize(tile.min(len - at) * size, 0);
            self.recipe.fill(dtype, at, buffer);
            let mut rest = &buffer[..];
            while !rest.is_empty() {
                let (row, column) = (at / self.width, at % self.width);
                // Whole rows lie end to end.
                let adjoining = if self.width == self.pitch { len } else { self.width - column };
                let (run, next) = rest.split_at(rest.len().min(adjoining * size));
                sink.write_at(
                    offset + ((self.start + row * self.pitch + column) * size) as u64,
                    run,
                )?;
                (at, rest) = (at + run.len() / size, next);
            }
            Ok(())
        })
    }
}
