//! Object headers: the messages that describe a group or an array.

use tfmill_tensor::{Bytes, Tensor};

use crate::array::Array;
use crate::cursor::{Cursor, UNDEFINED, until_nul};
use crate::{File, Result, damaged, unread};

const DATASPACE: u64 = 0x01;
pub const LINK_INFO: u64 = 0x02;
const DATATYPE: u64 = 0x03;
pub const LINK: u64 = 0x06;
const EXTERNAL_FILES: u64 = 0x07;
const LAYOUT: u64 = 0x08;
const ATTRIBUTE: u64 = 0x0c;
const CONTINUATION: u64 = 0x10;
pub const SYMBOL_TABLE: u64 = 0x11;

/// A message's flag: its body only says where the real one is.
const SHARED: u64 = 2;

pub struct Object {
    messages: Vec<(u64, Bytes)>,
}

impl Object {
    pub fn at(file: &File, address: u64) -> Result<Object> {
        let mut header = file.at(address)?;
        if header.rest.starts_with(b"OHDR") {
            return Err(unread("the newer object headers"));
        }
        let size = header.expect(&[1])?.skip(7)?.u32()?;
        let (mut blocks, mut messages) = (vec![header.skip(4)?.take(size)?], Vec::new());
        while let Some(block) = blocks.pop() {
            file.spend(block.len() as u64)?;
            let mut block = Cursor::new(block);
            while !block.rest.is_empty() {
                let (kind, size, flags) = (block.u16()?, block.u16()?, block.u32()?);
                let mut body = Cursor::new(block.take(size)?);
                match kind {
                    _ if flags & SHARED != 0 => return Err(unread("shared types")),
                    CONTINUATION => blocks.push(file.at(body.u64()?)?.take(body.u64()?)?),
                    _ => messages.push((kind, file.content.slice_ref(body.rest))),
                }
            }
        }
        Ok(Object { messages })
    }

    pub fn all(&self, kind: u64) -> impl Iterator<Item = Cursor<'_>> {
        self.messages.iter().filter(move |it| it.0 == kind).map(|it| Cursor::new(&it.1))
    }

    fn one(&self, kind: u64) -> Result<Cursor<'_>> {
        self.all(kind).next().ok_or_else(|| damaged("an array is not described"))
    }

    /// The value of the attribute called `wanted`.
    pub fn attribute(&self, file: &File, wanted: &str) -> Result<Option<Tensor>> {
        for mut message in self.all(ATTRIBUTE) {
            file.spend(8)?;
            let (version, flags) = (message.u8()?, message.u8()?);
            let sizes = [message.u16()?, message.u16()?, message.u16()?];
            message.skip(u64::from(version == 3))?;
            let [name, datatype, dataspace] = sizes.map(|size| match version {
                1 => message.take_padded(size),
                _ => message.take(size),
            });
            if until_nul(name?) != wanted.as_bytes() {
                continue;
            }
            if version > 1 && flags != 0 {
                return Err(unread("shared types"));
            }
            let array = Array::described(Cursor::new(datatype?), Cursor::new(dataspace?))?;
            return array.read(file, message).map(Some);
        }
        Ok(None)
    }

    /// The elements of a dataset.
    pub fn data(&self, file: &File) -> Result<Tensor> {
        if self.all(EXTERNAL_FILES).next().is_some() {
            return Err(crate::group::ELSEWHERE.into());
        }
        let array = Array::described(self.one(DATATYPE)?, self.one(DATASPACE)?)?;
        let mut layout = self.one(LAYOUT)?;
        match (layout.u8()?, layout.u8()?) {
            (3 | 4, 0) => array.read(file, *layout.skip(2)?),
            (3 | 4, 1) => match layout.u64()? {
                UNDEFINED if array.is_empty() => array.read(file, layout),
                UNDEFINED => Err(damaged("an array was never written")),
                address => array.read(file, file.at(address)?),
            },
            (3 | 4, 2) => Err(unread("chunked or compressed arrays")),
            (4, 3) => Err(crate::group::ELSEWHERE.into()),
            _ => Err(unread("an unusual layout of an array")),
        }
    }
}
