//! The elements of datasets and attributes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tfmill_tensor::{DType, Scalar, Tensor, element_count};

use crate::cursor::{Cursor, until_nul};
use crate::{File, Result, damaged, unread};

#[derive(Clone, Copy)]
enum Element {
    Number(DType),
    /// Padded with NULs.
    FixedString,
    /// A reference into a global heap.
    VariableString,
}

pub struct Array {
    element: Element,
    element_size: u64,
    shape: Vec<usize>,
}

impl Array {
    pub fn described(mut datatype: Cursor, mut dataspace: Cursor) -> Result<Array> {
        let (class, bits, element_size) =
            (datatype.u8()? & 15, datatype.number(3)?, datatype.u32()?);
        let element = element(class, bits, element_size)?;
        let (version, rank) = (dataspace.u8()?, dataspace.u8()?);
        dataspace.skip(if version == 1 { 6 } else { 2 })?;
        let sizes = (0..rank).map(|_| Ok(usize::try_from(dataspace.u64()?).unwrap_or(usize::MAX)));
        Ok(Array { element, element_size, shape: sizes.collect::<Result<_>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Numbers are not copied. `data` must lie in the file.
    pub fn read(&self, file: &File, mut data: Cursor) -> Result<Tensor> {
        let invalid = |error: tfmill_tensor::Error| damaged(&error.to_string());
        let count = element_count(&self.shape).map_err(invalid)? as u64;
        let bytes = data.take(count.saturating_mul(self.element_size))?;
        if let Element::Number(dtype) = self.element {
            let mapped = file.content.slice_ref(bytes);
            return Tensor::from_bytes(dtype, &self.shape, mapped).map_err(invalid);
        }
        file.spend(bytes.len() as u64 + count * size_of::<Scalar>() as u64)?;
        let mut heaps = Heaps::default();
        let strings = bytes.chunks(self.element_size as usize).map(|stored| {
            let text = match self.element {
                Element::FixedString => until_nul(stored),
                _ => heaps.resolve(file, Cursor::new(stored))?,
            };
            file.spend(text.len() as u64)?;
            Ok(Scalar::String(file.content.slice_ref(text)))
        });
        let strings: Vec<_> = strings.collect::<Result<_>>()?;
        Tensor::from_scalars(DType::String, &self.shape, &strings).map_err(invalid)
    }
}

fn element(class: u64, bits: u64, size: u64) -> Result<Element> {
    const INTEGER: u64 = 0;
    const FLOAT: u64 = 1;
    const STRING: u64 = 3;
    const OPAQUE: u64 = 5;
    const VARIABLE: u64 = 9;
    let (is_big_endian, is_signed) = (bits & 1 != 0, bits & 8 != 0);
    let integer = |signed, unsigned| if is_signed { signed } else { unsigned };
    Ok(Element::Number(match (class, size) {
        (INTEGER | FLOAT, _) if is_big_endian => return Err(unread("big-endian numbers")),
        (INTEGER, 1) => integer(DType::I8, DType::U8),
        (INTEGER, 2) => integer(DType::I16, DType::U16),
        (INTEGER, 4) => integer(DType::I32, DType::U32),
        (INTEGER, 8) => integer(DType::I64, DType::U64),
        (FLOAT, 2) => DType::F16,
        (FLOAT, 4) => DType::F32,
        (FLOAT, 8) => DType::F64,
        // HDF5 has no bfloat16, so Keras stores its bytes.
        (OPAQUE, 2) => DType::BF16,
        (STRING, 1..) => return Ok(Element::FixedString),
        (VARIABLE, 16) if bits & 15 == 1 => return Ok(Element::VariableString),
        _ => return Err(unread("elements that are neither plain numbers nor strings")),
    }))
}

/// The global heaps that have been needed so far: their objects by index, by their address.
#[derive(Default)]
struct Heaps<'a>(BTreeMap<u64, BTreeMap<u64, &'a [u8]>>);

impl<'a> Heaps<'a> {
    fn resolve(&mut self, file: &'a File, mut reference: Cursor) -> Result<&'a [u8]> {
        let (length, address, index) = (reference.u32()?, reference.u64()?, reference.u32()?);
        if length == 0 {
            return Ok(&[]);
        }
        let objects = match self.0.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(heap_objects(file, address)?),
        };
        let object = objects.get(&index).ok_or_else(|| damaged("a string is missing"))?;
        Cursor::new(object).take(length)
    }
}

fn heap_objects(file: &File, address: u64) -> Result<BTreeMap<u64, &[u8]>> {
    const HEADER: u64 = 16;
    let mut heap = file.at(address)?;
    let size = heap.expect(b"GCOL")?.skip(4)?.u64()?;
    let mut heap = Cursor::new(heap.take(size.saturating_sub(HEADER))?);
    let mut objects = BTreeMap::new();
    // Index zero is the free space at the end.
    while let Ok(index @ 1..) = heap.u16() {
        // Each layer's names are looked for in a heap that it shares with a hundred others.
        file.spend(1)?;
        let size = heap.skip(6)?.u64()?;
        objects.insert(index, heap.take_padded(size)?);
    }
    Ok(objects)
}
