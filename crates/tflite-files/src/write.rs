//! Placing a model in a file: the flatbuffer first, then each distinct buffer.

use std::io;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tfmill_tensor::Sink;

use crate::encode::{Encoded, encode};
use crate::{BUFFER_LOCATION, Buffer, Model, buffer_of};

const ALIGNMENT: u64 = 16;
/// The largest file that a flatbuffer's own offsets can span.
const MAX_FLATBUFFER: u64 = i32::MAX as u64;
/// XNNPACK may read this far past the end of a buffer.
const FINAL_PADDING: u64 = 16;
/// The bytes before a vector's elements, which hold its length.
const LENGTH_PREFIX: u64 = 4;

/// How a file refers to the contents of its buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// As flatbuffer vectors, which every runtime reads. A file past 2 GiB gets offsets anyway.
    #[default]
    Vectors,
    /// By offset and size in the file.
    Offsets,
}

/// A model in which everything has its place, though no weight has been computed.
pub struct Layout {
    flatbuffer: Vec<u8>,
    buffers: Vec<(u64, Buffer)>,
    placement: Placement,
    size: u64,
}

impl Layout {
    pub fn new(mut model: Model, placement: Placement) -> Self {
        if placement == Placement::Offsets {
            let note = Bytes::from_static(b"outside flatbuffers");
            model.metadata.push((BUFFER_LOCATION.into(), note));
        }
        let (indices, buffers) = distinct_buffers(&model);
        let sizes: Vec<_> = buffers.iter().map(|it| Some(it.as_ref()?.byte_len() as u64)).collect();
        let Encoded { bytes: mut flatbuffer, pointers } =
            encode(&model, &indices, &sizes, placement);

        let mut end = flatbuffer.len() as u64;
        let mut placed = Vec::with_capacity(buffers.len());
        for (buffer, pointer) in buffers.into_iter().flatten().zip(pointers) {
            let size = buffer.byte_len() as u64;
            let start = end.saturating_add(LENGTH_PREFIX + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
            let field = &mut flatbuffer[pointer..];
            match placement {
                Placement::Vectors => {
                    let distance = (start - LENGTH_PREFIX - pointer as u64) as u32;
                    field[..4].copy_from_slice(&distance.to_le_bytes());
                }
                Placement::Offsets => field[..8].copy_from_slice(&start.to_le_bytes()),
            }
            placed.push((start, buffer));
            end = start.saturating_add(size);
        }
        let size = end.saturating_add(FINAL_PADDING);
        if placement == Placement::Vectors && size >= MAX_FLATBUFFER {
            return Self::new(model, Placement::Offsets);
        }
        Self { flatbuffer, buffers: placed, placement, size }
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Computes the buffers on all cores into `sink`, which must be empty.
    pub fn write_to(&self, sink: &dyn Sink) -> io::Result<()> {
        sink.reserve(self.size);
        sink.write_at(self.size - FINAL_PADDING, &[0; FINAL_PADDING as usize])?;
        sink.write_at(0, &self.flatbuffer)?;
        let mut parts = Vec::with_capacity(2 * self.buffers.len());
        for (start, buffer) in &self.buffers {
            if self.placement == Placement::Vectors {
                parts.push((start - LENGTH_PREFIX, Buffer::scalar(buffer.byte_len() as u32)));
            }
            parts.push((*start, buffer.clone()));
        }
        tfmill_tensor::write_all(sink, &parts)
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(self.size).map_err(io::Error::other)?)?;
        let sink = Mutex::new(bytes);
        self.write_to(&sink)?;
        Ok(sink.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The buffer index of each tensor and of each metadata entry, and the buffers from 1 on.
fn distinct_buffers(model: &Model) -> (Vec<u32>, Vec<Option<Buffer>>) {
    let mut buffers: Vec<Option<Buffer>> = Vec::new();
    let mut candidates: FxHashMap<u64, Vec<(&Buffer, u32)>> = FxHashMap::default();
    let mut add = |data: Option<Buffer>| {
        buffers.push(data);
        buffers.len() as u32
    };
    let mut indices = Vec::new();
    for tensor in model.subgraphs.iter().flat_map(|graph| &graph.tensors) {
        let Some(data) = &tensor.data else {
            indices.push(if model.buffer_per_tensor { add(None) } else { 0 });
            continue;
        };
        let similar = candidates.entry(data.content_hash()).or_default();
        let equal = similar.iter().find(|(other, _)| other.same_contents(data)).map(|it| it.1);
        indices.push(equal.unwrap_or_else(|| {
            let index = add(Some(data.clone()));
            similar.push((data, index));
            index
        }));
    }
    // Tools replace metadata in place, so it shares nothing.
    indices.extend(model.metadata.iter().map(|(_, bytes)| add(buffer_of(bytes.clone()))));
    (indices, buffers)
}
