//! A schema-less reader of protobuf's wire format, and of the varints that checkpoints share.

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// A varint, or the bits of a fixed-width number.
    Number(u64),
    Bytes(&'a [u8]),
}

pub(crate) fn varint(input: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(input).ok()
}

pub(crate) fn take<'a>(input: &mut &'a [u8], count: u64) -> Option<&'a [u8]> {
    input.split_off(..usize::try_from(count).ok()?)
}

/// A little-endian number of `width` bytes.
pub(crate) fn fixed(input: &mut &[u8], width: u64) -> Option<u64> {
    Some(take(input, width)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// The next field's number and value.
pub(crate) fn field<'a>(input: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let key = varint(input)?;
    let value = match key & 7 {
        0 => Value::Number(varint(input)?),
        1 => Value::Number(fixed(input, 8)?),
        2 => {
            let length = varint(input)?;
            Value::Bytes(take(input, length)?)
        }
        5 => Value::Number(fixed(input, 4)?),
        _ => return None,
    };
    Some((key >> 3, value))
}

/// The fields of a message, as far as it is well formed.
pub(crate) fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, Value<'_>)> {
    std::iter::from_fn(move || field(&mut message))
}

/// The first length-delimited field of this number.
pub(crate) fn find(message: &[u8], number: u64) -> Option<&[u8]> {
    fields(message).find_map(|field| match field {
        (found, Value::Bytes(bytes)) if found == number => Some(bytes),
        _ => None,
    })
}
