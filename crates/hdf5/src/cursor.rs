//! Reading little-endian fields, within bounds.

use crate::{Result, damaged};

/// The address of what is not there.
pub const UNDEFINED: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Cursor { rest: bytes }
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let parts = usize::try_from(count).ok().and_then(|count| self.rest.split_at_checked(count));
        let (taken, rest) = parts.ok_or_else(|| damaged("a part reaches beyond its end"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Takes a field that is padded to a multiple of eight bytes.
    pub fn take_padded(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = self.take(count)?;
        self.skip(count.wrapping_neg() % 8)?;
        Ok(taken)
    }

    pub fn skip(&mut self, count: u64) -> Result<&mut Self> {
        self.take(count)?;
        Ok(self)
    }

    pub fn expect(&mut self, signature: &[u8]) -> Result<&mut Self> {
        match self.take(signature.len() as u64)? == signature {
            true => Ok(self),
            false => Err(damaged("a part lacks its signature")),
        }
    }

    pub fn number(&mut self, bytes: u64) -> Result<u64> {
        Ok(self.take(bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn u8(&mut self) -> Result<u64> {
        self.number(1)
    }

    pub fn u16(&mut self) -> Result<u64> {
        self.number(2)
    }

    pub fn u32(&mut self) -> Result<u64> {
        self.number(4)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.number(8)
    }
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
