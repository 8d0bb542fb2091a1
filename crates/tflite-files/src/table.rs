//! Bounds-checked access to the tables of an untrusted flatbuffer.

use std::cell::Cell;

use bytes::Bytes;

use crate::{Error, Result};

/// Tables may share their children, so a small file can describe an enormous tree. Reading stops
/// once it has copied this many times the file's size.
const MAX_EXPANSION: usize = 64;
/// What a table counts for against that limit.
const TABLE_COST: usize = 128;

pub trait Scalar: Copy + Default {
    fn from_le(bytes: &[u8]) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            fn from_le(bytes: &[u8]) -> Option<Self> {
                bytes.first_chunk().copied().map(Self::from_le_bytes)
            }
        }
    )*};
}
scalars!(i8, u8, u16, i32, u32, i64, u64, f32);

pub struct File<'a> {
    bytes: &'a [u8],
    /// With an owner, parts of the file are shared and not copied.
    owner: Option<&'a Bytes>,
    budget: Cell<usize>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self { owner: Some(bytes), ..Self::borrowed(bytes) }
    }

    pub fn borrowed(bytes: &'a [u8]) -> Self {
        let budget = Cell::new(bytes.len().saturating_mul(MAX_EXPANSION));
        Self { bytes, owner: None, budget }
    }

    pub fn root(&self) -> Result<Table<'_>> {
        self.table(self.follow(0)?)
    }

    pub fn slice(&self, start: u64, size: u64) -> Result<Bytes> {
        Ok(self.share(self.view(start, size)?))
    }

    fn share(&self, part: &[u8]) -> Bytes {
        self.owner.map_or_else(|| Bytes::copy_from_slice(part), |owner| owner.slice_ref(part))
    }

    fn view(&self, start: u64, size: u64) -> Result<&'a [u8]> {
        match start.checked_add(size) {
            Some(end) if end <= self.bytes.len() as u64 => {
                Ok(&self.bytes[start as usize..end as usize])
            }
            _ => Err(Error::Truncated),
        }
    }

    pub fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.budget.get().checked_sub(bytes);
        self.budget.set(left.ok_or_else(|| Error::damaged("its tables repeat without end"))?);
        Ok(())
    }

    fn scalar<T: Scalar>(&self, at: usize) -> Result<T> {
        self.bytes.get(at..).and_then(T::from_le).ok_or(Error::Truncated)
    }

    fn follow(&self, at: usize) -> Result<usize> {
        at.checked_add(self.scalar::<u32>(at)? as usize).ok_or(Error::Truncated)
    }

    /// The position and the bytes of the elements of the vector that `field` points at.
    fn elements(&self, field: usize, width: usize) -> Result<(usize, &'a [u8])> {
        let at = self.follow(field)?;
        let size = u64::from(self.scalar::<u32>(at)?) * width as u64;
        Ok((at + 4, self.view(at as u64 + 4, size)?))
    }

    fn table(&self, at: usize) -> Result<Table<'_>> {
        self.spend(TABLE_COST)?;
        let vtable = at as i64 - i64::from(self.scalar::<i32>(at)?);
        let vtable = usize::try_from(vtable).map_err(|_| Error::Truncated)?;
        let vtable_size = self.scalar::<u16>(vtable)?.into();
        Ok(Table { file: self, at, vtable, vtable_size })
    }
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub file: &'a File<'a>,
    at: usize,
    vtable: usize,
    vtable_size: usize,
}

impl<'a> Table<'a> {
    fn field(self, slot: u16) -> Result<Option<usize>> {
        let entry = 4 + 2 * usize::from(slot);
        if entry + 2 > self.vtable_size {
            return Ok(None);
        }
        let offset = usize::from(self.file.scalar::<u16>(self.vtable + entry)?);
        Ok((offset != 0).then_some(self.at + offset))
    }

    pub fn get_or<T: Scalar>(self, slot: u16, default: T) -> Result<T> {
        self.field(slot)?.map_or(Ok(default), |at| self.file.scalar(at))
    }

    pub fn get<T: Scalar>(self, slot: u16) -> Result<T> {
        self.get_or(slot, T::default())
    }

    pub fn flag(self, slot: u16) -> Result<bool> {
        Ok(self.get::<u8>(slot)? != 0)
    }

    pub fn child(self, slot: u16) -> Result<Option<Table<'a>>> {
        self.field(slot)?.map(|at| self.file.table(self.file.follow(at)?)).transpose()
    }

    /// An absent vector is empty.
    fn elements(self, slot: u16, width: usize) -> Result<(usize, &'a [u8])> {
        self.field(slot)?.map_or(Ok((0, &[])), |field| self.file.elements(field, width))
    }

    pub fn view(self, slot: u16) -> Result<&'a [u8]> {
        Ok(self.elements(slot, 1)?.1)
    }

    pub fn bytes(self, slot: u16) -> Result<Bytes> {
        Ok(self.file.share(self.view(slot)?))
    }

    /// The bytes of each string of a vector.
    pub fn strings(self, slot: u16) -> Result<Vec<&'a [u8]>> {
        let (start, offsets) = self.elements(slot, 4)?;
        let positions = (start..start + offsets.len()).step_by(4);
        positions.map(|at| Ok(self.file.elements(at, 1)?.1)).collect()
    }

    pub fn vector<T: Scalar>(self, slot: u16) -> Result<Vec<T>> {
        let (_, bytes) = self.elements(slot, size_of::<T>())?;
        self.file.spend(bytes.len())?;
        Ok(bytes.chunks_exact(size_of::<T>()).filter_map(T::from_le).collect())
    }

    pub fn string(self, slot: u16) -> Result<String> {
        let bytes = self.view(slot)?;
        self.file.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    /// Reads each table of a vector with `read`.
    pub fn children<T>(self, slot: u16, read: impl Fn(Table<'a>) -> Result<T>) -> Result<Vec<T>> {
        let (start, offsets) = self.elements(slot, 4)?;
        let positions = (start..start + offsets.len()).step_by(4);
        positions.map(|at| read(self.file.table(self.file.follow(at)?)?)).collect()
    }
}
