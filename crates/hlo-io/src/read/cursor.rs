//! Bounds-checked reading of bytecode's numbers, lists and sections.

use tfmill_ir::{Bytes, Diagnostic, Result};

pub fn damaged() -> Diagnostic {
    "the StableHLO bytecode is damaged or cut short".into()
}

pub fn at<T>(items: &[T], index: u64) -> Result<&T> {
    usize::try_from(index).ok().and_then(|index| items.get(index)).ok_or_else(damaged)
}

pub struct Cursor(Bytes);

impl Cursor {
    pub fn new(bytes: Bytes) -> Cursor {
        Cursor(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, count: usize) -> Result<Bytes> {
        (count <= self.0.len()).then(|| self.0.split_to(count)).ok_or_else(damaged)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    pub fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let rest = self.take(more as usize)?.iter().rfold(0, |sum, &it| sum << 8 | u64::from(it));
        Ok(if more == 8 { rest } else { (rest << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(u64, bool)> {
        self.varint().map(|value| (value >> 1, value & 1 == 1))
    }

    /// A count, then so many items. Each takes a byte at least, which bounds the list.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Cursor) -> Result<T>) -> Result<Vec<T>> {
        (0..self.varint()?).map(|_| item(self)).collect()
    }

    pub fn sized(&mut self, size: u64) -> Result<Bytes> {
        self.take(size.try_into().map_err(|_| damaged())?)
    }

    pub fn blob(&mut self) -> Result<Bytes> {
        let size = self.varint()?;
        self.sized(size)
    }

    /// Text that ends with a zero byte.
    pub fn text(&mut self) -> Result<String> {
        let length = self.0.iter().position(|&byte| byte == 0).ok_or_else(damaged)?;
        Ok(String::from_utf8_lossy(&self.take(length + 1)?[..length]).into())
    }

    /// A section's id and content. Its alignment counts from the start of `file`.
    pub fn section(&mut self, file: &Bytes) -> Result<(usize, Bytes)> {
        let (id, size) = (self.byte()?, self.varint()?);
        if id & 0x80 != 0 {
            let alignment = self.varint()?;
            let offset = self.0.as_ptr().addr().wrapping_sub(file.as_ptr().addr()) as u64;
            self.sized(offset.checked_next_multiple_of(alignment).ok_or_else(damaged)? - offset)?;
        }
        Ok((usize::from(id & 0x7f), self.sized(size)?))
    }
}
