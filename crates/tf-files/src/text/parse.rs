//! From text to the wire format.

use prost::encoding::{WireType, encode_key, encode_varint};

use super::lex::Lexer;
use super::schema::{Kind, Schema, UNKNOWN, data_type_number, full_type_ids};
use crate::Result;

/// Protobuf's own limit.
const MAX_DEPTH: usize = 100;

/// A length is not known until its content is written, so it gets this many bytes, as a varint may.
const LENGTH_BYTES: usize = 6;

/// Encodes the message that `text` spells.
pub fn parse(text: &[u8], schema: &'static Schema) -> Result<Vec<u8>> {
    let mut parser = Parser { lexer: Lexer::new(text), out: Vec::new(), depth: 0 };
    parser.fields(schema, None)?;
    Ok(parser.out)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
    depth: usize,
}

impl Parser<'_> {
    /// Reads up to the `closing` bracket, or without one to the end of the text.
    fn fields(&mut self, schema: &'static Schema, closing: Option<u8>) -> Result<()> {
        let mut seen = 0u32;
        while !closing.map_or(self.lexer.peek().is_none(), |bracket| self.lexer.eat(bracket)) {
            let start = self.lexer;
            let name = self.lexer.field_name();
            let (number, kind) = match schema.fields.iter().find(|field| field.name == name) {
                Some(field) if !field.is_repeated && seen & 1 << field.number != 0 => {
                    return Err(start.error(format_args!("`{name}` is given twice")));
                }
                Some(field) => (field.number, field.kind),
                None if name.is_empty() => return Err(start.expected("the name of a field")),
                None if schema.is_partial => (0, Kind::Skipped),
                None => {
                    return Err(start.error(format_args!("{} has no field `{name}`", schema.name)));
                }
            };
            seen |= 1 << number;
            self.lexer.eat(b':');
            self.values(number, kind)?;
            let _ = self.lexer.eat(b',') || self.lexer.eat(b';');
        }
        Ok(())
    }

    fn values(&mut self, number: u32, kind: Kind) -> Result<()> {
        if !self.lexer.eat(b'[') {
            return self.value(number, kind);
        }
        while !self.lexer.eat(b']') {
            self.value(number, kind)?;
            if !self.lexer.eat(b',') && self.lexer.peek() != Some(b']') {
                return Err(self.lexer.expected("',' or ']'"));
            }
        }
        Ok(())
    }

    fn value(&mut self, number: u32, kind: Kind) -> Result<()> {
        match kind {
            Kind::Message(schema) => self.delimited(number, |parser| parser.message(schema)),
            Kind::Text => self.delimited(number, |parser| parser.lexer.string(&mut parser.out)),
            Kind::Skipped => self.skip(),
            _ => self.scalar(number, kind),
        }
    }

    fn delimited(
        &mut self,
        number: u32,
        content: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        encode_key(number, WireType::LengthDelimited, &mut self.out);
        self.out.extend([0; LENGTH_BYTES]);
        let start = self.out.len();
        content(self)?;
        let length = (self.out.len() - start) as u64;
        for (index, byte) in self.out[start - LENGTH_BYTES..start].iter_mut().enumerate() {
            let more = if index + 1 < LENGTH_BYTES { 0x80 } else { 0 };
            *byte = (length >> (7 * index)) as u8 & 0x7f | more;
        }
        Ok(())
    }

    fn message(&mut self, schema: &'static Schema) -> Result<()> {
        let brackets = [(b'{', b'}'), (b'<', b'>')];
        let Some((_, closing)) = brackets.into_iter().find(|&(open, _)| self.lexer.eat(open))
        else {
            return Err(self.lexer.expected("'{'"));
        };
        if self.depth == MAX_DEPTH {
            return Err(self.lexer.error("messages are nested too deeply"));
        }
        self.depth += 1;
        self.fields(schema, Some(closing))?;
        self.depth -= 1;
        Ok(())
    }

    fn skip(&mut self) -> Result<()> {
        if self.lexer.at_string() {
            return self.lexer.string(&mut Vec::new());
        }
        self.lexer.eat(b'-');
        if self.lexer.word().is_empty() { self.message(&UNKNOWN) } else { Ok(()) }
    }

    fn scalar(&mut self, number: u32, kind: Kind) -> Result<()> {
        let start = self.lexer;
        let is_negative = self.lexer.eat(b'-');
        let word = self.lexer.word();
        let (wanted, bits) = scalar_bits(kind, is_negative, word);
        let Some(bits) = bits else {
            return Err(match word {
                "" => start.expected(wanted),
                _ => start.error(format_args!("expected {wanted}, found `{word}`")),
            });
        };
        match kind {
            Kind::Float => {
                encode_key(number, WireType::ThirtyTwoBit, &mut self.out);
                self.out.extend((bits as u32).to_le_bytes());
            }
            Kind::Double => {
                encode_key(number, WireType::SixtyFourBit, &mut self.out);
                self.out.extend(bits.to_le_bytes());
            }
            _ => {
                encode_key(number, WireType::Varint, &mut self.out);
                encode_varint(bits, &mut self.out);
            }
        }
        Ok(())
    }
}

/// What a field of this kind takes, and the bits of `word` if it is that.
fn scalar_bits(kind: Kind, is_negative: bool, word: &str) -> (&'static str, Option<u64>) {
    let between = |least: i128, most: i128| {
        let value = integer(word)? * if is_negative { -1 } else { 1 };
        (least..=most).contains(&value).then_some(value as u64)
    };
    let int32 = || between(i32::MIN.into(), i32::MAX.into());
    let named = |number: Option<i32>| number.map(|number| number as u64).or_else(int32);
    let real = || {
        let suffixless = || word.strip_suffix(['f', 'F'])?.parse().ok();
        word.parse::<f64>().ok().or_else(suffixless).map(|x| if is_negative { -x } else { x })
    };
    match kind {
        Kind::Float => ("a number", real().map(|x| (x as f32).to_bits().into())),
        Kind::Double => ("a number", real().map(f64::to_bits)),
        Kind::Int64 => ("a 64-bit integer", between(i64::MIN.into(), i64::MAX.into())),
        Kind::Uint32 => ("an unsigned 32-bit integer", between(0, u32::MAX.into())),
        Kind::Uint64 => ("an unsigned 64-bit integer", between(0, u64::MAX.into())),
        Kind::Bool => (
            "true or false",
            match word {
                "true" | "True" | "t" => Some(1),
                "false" | "False" | "f" => Some(0),
                _ => between(0, 1),
            },
        ),
        Kind::DataType => ("a type such as DT_FLOAT", named(data_type_number(word))),
        Kind::Enum(names) => (
            "a named value",
            named((0..).zip(names).find(|pair| *pair.1 == word).map(|pair| pair.0)),
        ),
        Kind::FullTypeId => {
            let id = full_type_ids().find(|&(_, name)| word.strip_prefix("TFT_") == Some(name));
            ("a type such as TFT_TENSOR", named(id.map(|(id, _)| id)))
        }
        _ => ("a 32-bit integer", int32()),
    }
}

fn integer(word: &str) -> Option<i128> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(i128::from)
}
